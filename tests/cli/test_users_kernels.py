"""Building users' kernels: messages, batches, the cache and init."""

import pytest
from conftest import RELU, ROOT


def programs(project):
    """Those for the device, and not the instrumented ones."""
    files = (project.folder / "cache/programs").iterdir()
    return [file for file in files if b"fuselab-sites" not in file.read_bytes()]


def test_compiler_errors_point_at_the_users_file_and_line(project):
    project.write("lib/broken.h", '#pragma once\n#if 0\n#include "long.h"\n#endif\nint f() { return oops; }\n')
    project.write("lib/long.h", "\n" * 50)
    project.opencl("included", before='#include "broken.h"', includes=["lib"], parameters={"unroll": [1, 2]})
    project.neon("direct", "oops = 1;")
    run = project.check()
    assert (run.code, run.verdicts()) == (1, [("build_error", "compile")] * 3)
    assert "lib/broken.h:5:" in run.results[0]["fault"]["message"]
    assert "direct.c:8:" in run.results[2]["fault"]["message"]


@pytest.mark.parametrize("file", ["k.cl", "k.c", "k.cpp"])
def test_args_that_do_not_match_the_signature_are_named(project, file):
    start = {"k.cl": "kernel", "k.c": "#define global\n", "k.cpp": '#define global\nextern "C"'}[file]
    source = start + " void relu(global const float* src, global float* dst, int n) {}"
    project.kernel("few_" + file, source, args=["src", "dst"])
    project.kernel("real_" + file, source, args=["src", "dst", {"float": 1}])
    project.kernel("other_" + file, source, entry="rulu")
    run = project.check()
    assert run.verdicts() == [("build_error", "signature")] * 3
    few, real, other = (result["fault"]["message"] for result in run.results)
    assert "it takes 3 arguments, but args gives 2" in few
    assert "argument 3 is" in real
    assert "rulu" in other


def test_variants_share_a_program_and_one_that_does_not_build_costs_only_itself(project):
    helpers = (
        "typedef float real; enum { kZero }; constant real zero = kZero; real clip(real x) { return fmax(x, zero); }"
    )
    manifest = {"parameters": {"unroll": [1, 2, 3], "local_x": [8, 16]}, "local": ["local_x"]}
    project.opencl("mine", "dst[i] = clip(src[i]);", helpers, **manifest)
    run = project.check("--jobs", "1", "--cache-dir", "cache")
    assert run.verdicts() == ["pass"] * 6
    assert len(programs(project)) == 1
    # Three builds, each also instrumented.
    assert len(list((project.folder / "cache" / "variants").iterdir())) == 6

    project.opencl("mine", before="#if UNROLL == 2\n#error not two\n#endif", **manifest)
    assert project.check("--jobs", "1").verdicts() == ["pass"] * 2 + [("build_error", "compile")] * 2 + ["pass"] * 2


def test_the_cache_follows_includes_and_options_and_survives_damage(project):
    project.write("floor.h", "#ifndef FLOOR\n#define FLOOR 0.0f\n#endif")
    kernel = ("mine", "dst[i] = fmax(src[i], FLOOR);", '#include "floor.h"')
    project.opencl(*kernel)
    assert project.check("--cache-dir", "cache").code == 0
    (program,) = programs(project)
    built = program.stat().st_ino
    assert project.check("--cache-dir", "cache").code == 0
    assert program.stat().st_ino == built
    program.write_bytes(b"damaged")
    assert project.check("--cache-dir", "cache").code == 0

    project.opencl(*kernel, options=["-DFLOOR=1.0f"])
    assert project.check("--cache-dir", "cache").code == 1
    project.opencl(*kernel)
    project.write("floor.h", "#define FLOOR 1.0f")
    assert project.check("--cache-dir", "cache").code == 1


def test_an_activations_name_can_be_pasted_even_where_it_is_a_built_in(project):
    macros = "#define PASTE(a, b) a##b\n#define NAME(a) PASTE(do_, a)\n#define do_tanh(x) tanh(x)"
    project.opencl("mine", "dst[i] = NAME(ACTIVATION_TYPE)(src[i]);", macros, requires=["a == 1 && b == 1"])
    assert project.check(cases=[RELU | {"activation": "tanh"}]).verdicts() == ["pass"]


def test_a_source_saved_on_windows_builds(project):
    project.neon("mine")
    source = project.folder / "mine.c"
    source.write_bytes(source.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert project.check().verdicts() == ["pass"]


@pytest.mark.parametrize("backend", ["opencl", "neon"])
def test_init_writes_kernels_that_pass_and_replaces_nothing(project, backend):
    operators = sorted(folder.parent.name for folder in ROOT.glob("kernels/*/starter"))
    assert len(operators) >= 10
    for op in operators:
        assert project.fuselab("init", "--op", op, "--backend", backend, op).code == 0
    configs = [f"{op}/config.json" for op in operators]
    defaults = {}
    for name in project.fuselab("check", *configs, "--dry-run").out.splitlines()[:-1]:
        defaults.setdefault(name.split("/")[0], name.replace("(", r"\(").replace(")", r"\)") + "$")
    run = project.fuselab("check", *configs, "--filter", "|".join(defaults.values()), "-o", "results.json")
    assert (run.code, run.verdicts()) == (0, ["pass"] * len(operators))

    project.write("conv/config.json", "mine")
    assert project.fuselab("init", "--op", "conv", "--backend", backend, "conv").code == 2
    assert (project.folder / "conv" / "config.json").read_text() == "mine"
