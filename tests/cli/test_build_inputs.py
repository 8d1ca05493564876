"""Whatever a build reads decides its verdict, its cache entry and its source_hash."""

import shlex
import shutil
import subprocess

import pytest
from conftest import RELU, Project

# A manifest that claims one shape gets few probes, which keeps these tests quick.
ONE_SHAPE = {"dtype": ["f32"], "shape": [RELU["shape"]]}
COMPOSED = "#define TEXT(x) #x\n#define HEADER(stem) TEXT(stem.h)\n"


def floored(project, backend, before, **manifest):
    """A kernel that is a right relu only if FLOOR is 0."""
    start = "kernel" if backend == "opencl" else "#define global\n"
    first, end = ("get_global_id(0)", "i < n && i <= get_global_id(0)") if backend == "opencl" else (0, "i < n")
    source = f"""{before}
{start} void relu(global const float* src, global float* dst, int n) {{
  for (int i = {first}; {end}; ++i) dst[i] = src[i] > FLOOR ? src[i] : FLOOR;
}}"""
    project.kernels = ["src/k.json"]
    file = "k.cl" if backend == "opencl" else "k.c"
    own = Project(project.folder / "src", None)
    own.kernel(file, source, **({"supports": ONE_SHAPE} | manifest))


def require_change_to_show(project, write, *options):
    """`write` sets the floor. The second run has a warm cache and the first one's results."""
    write(0)
    right = project.check(*options)
    assert (right.code, set(right.verdicts())) == (0, {"pass"}), right.out + right.err
    write(1)
    wrong = project.check("--resume", *options)
    assert (wrong.code, wrong.verdicts()[-1]) == (1, ("fail", "mismatch")), wrong.out + wrong.err
    assert wrong.results[-1]["source_hash"] != right.results[-1]["source_hash"]


def header(project, name):
    return lambda floor: project.write(name, f"#define FLOOR {floor}.0f\n")


@pytest.mark.parametrize("backend", ["opencl", "neon"])
@pytest.mark.parametrize(
    ("before", "manifest", "file"),
    [
        ("#include <limit.h>", {}, "on cpath/limit.h"),
        ('#define H "limit.h"\n#include H', {}, "src/limit.h"),
        ("#include H", {"defines": {"H": {"text": '"limit.h"'}}}, "src/limit.h"),
        (COMPOSED + "#include HEADER(STEM)", {"parameters": {"stem": ["limit"]}}, "src/limit.h"),
        ('#include "{}/a b/limit.h"', {}, "a b/limit.h"),
        ("", {"options": ["-include {}/a b/limit.h"]}, "a b/limit.h"),
        ("", {"options": ["-include", "limit.h"]}, "src/limit.h"),
        ('#include "limit.h"', {"options": ["-isystem", "{}/a b"]}, "a b/limit.h"),
    ],
)
def test_a_header_counts_however_it_is_found(project, backend, before, manifest, file):
    project.environment["CPATH"] = str(project.folder / "on cpath")
    options = [option.format(project.folder) for option in manifest.get("options", [])]
    floored(project, backend, before.format(project.folder), **(manifest | ({"options": options} if options else {})))
    require_change_to_show(project, header(project, file))


def test_an_opencl_header_is_found_from_the_working_directory(project):
    floored(project, "opencl", '#include "inc/limit.h"')
    require_change_to_show(project, header(project, "inc/limit.h"))


def test_the_drivers_own_macros_choose_a_header(project):
    project.write("src/other.h", "#error not for this driver")
    choice = '#ifdef CL_VERSION_1_2\n#define H "limit.h"\n#else\n#define H "other.h"\n#endif\n#include H'
    floored(project, "opencl", choice)
    require_change_to_show(project, header(project, "src/limit.h"))


def test_a_far_machine_needs_none_of_the_files(project):
    hide = 'mount -t tmpfs none "$0" && cd / && exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, str(project.folder)]
    if subprocess.run([*launcher, "true"], check=False).returncode != 0:
        pytest.skip("mount namespaces are not permitted")
    project.write("inc/one.h", f'#include "{project.folder}/two.h"')
    project.write("two.h", COMPOSED + "#include HEADER(limit)")
    floored(project, "opencl", '#include "inc/one.h"')
    require_change_to_show(project, header(project, "limit.h"), "--via", shlex.join(launcher))


@pytest.mark.parametrize("backend", ["opencl", "neon"])
@pytest.mark.parametrize("name", ['"tuning.h"', "HEADER(tuning)"])
def test_has_include_sees_a_header_appear(project, backend, name):
    choice = f"#if __has_include({name})\n#define FLOOR 1.0f\n#else\n#define FLOOR 0.0f\n#endif"
    floored(project, backend, COMPOSED + choice)
    require_change_to_show(project, lambda floor: floor and project.write("src/tuning.h", ""))


@pytest.mark.parametrize(
    ("backend", "include", "shadow"),
    [
        ("opencl", '"limit.h"', "src/limit.h"),
        ("neon", '"limit.h"', "src/limit.h"),
        ("neon", "<stdio.h>", "lib/features.h"),
    ],
)
def test_a_header_that_shadows_another_makes_a_new_build(project, backend, include, shadow):
    project.write("lib/limit.h", "")
    floored(project, backend, f"#include {include}\n#ifndef FLOOR\n#define FLOOR 0.0f\n#endif", includes=["../lib"])
    text = "#define FLOOR 1.0f\n" + ("#include_next <features.h>\n" if "features" in shadow else "")
    require_change_to_show(project, lambda floor: floor and project.write(shadow, text))


@pytest.mark.parametrize("backend", ["opencl", "neon"])
def test_a_file_of_options_counts(project, backend):
    project.write("flags", "-w '@more flags'")
    floored(project, backend, "", options=["@flags"])
    require_change_to_show(project, lambda floor: project.write("more flags", f"-DFLOOR={floor}.0f"))


@pytest.mark.parametrize("options", [["lib/floor.o"], ["lib/libfloor.a"], ["-Llib", "-lfloor"], ["lib/floor.c"]])
def test_what_is_linked_counts(project, options):
    project.write("lib/floor.c", '#include "value.h"\nconst float lowest = FLOOR;')

    def write(floor):
        header(project, "lib/value.h")(floor)
        for command in ("gcc -fPIC -c floor.c", "ar rcs libfloor.a floor.o"):
            subprocess.run(f"aarch64-linux-gnu-{command}".split(), cwd=project.folder / "lib", check=True)

    floored(project, "neon", "extern const float lowest;\n#define FLOOR lowest", options=options)
    require_change_to_show(project, write)


def test_incbin_counts(project):
    blob = r'__asm__(".pushsection .rodata\n.hidden blob\nblob: .incbin \"floor.bin\"\n.popsection");'
    floored(
        project,
        "neon",
        blob + "\nextern const char blob[] __attribute__((visibility(\"hidden\")));\n#define FLOOR (blob[0] - '0')",
    )
    require_change_to_show(project, lambda floor: project.write("src/floor.bin", str(floor)))


def test_the_drivers_environment_counts(project):
    floored(project, "opencl", "")
    require_change_to_show(
        project, lambda floor: project.environment.update(POCL_EXTRA_BUILD_FLAGS=f"-DFLOOR={floor}.0f")
    )


def test_a_far_machines_environment_makes_another_driver(project):
    floored(project, "opencl", "")
    runs = [project.check("--via", f"env POCL_EXTRA_BUILD_FLAGS=-DFLOOR={floor}.0f") for floor in (0, 1)]
    assert [run.code for run in runs] == [0, 1]
    assert runs[1].document["devices"][0]["driver"].endswith(" with POCL_EXTRA_BUILD_FLAGS=-DFLOOR=1.0f")


def test_a_compilers_own_header_is_in_the_cache_key_but_not_in_the_hash(project):
    project.write("cxx", f'#!/bin/sh\nexec aarch64-linux-gnu-g++ -isystem "{project.folder}/own" "$@"').chmod(0o755)
    floored(project, "neon", "#include <limit.h>")
    runs = []
    for floor in (0, 1):
        header(project, "own/limit.h")(floor)
        runs.append(project.check("--cxx", "./cxx"))
    assert [run.code for run in runs] == [0, 1]
    assert runs[0].results[0]["source_hash"] == runs[1].results[0]["source_hash"]


def test_the_hash_follows_neither_the_checkout_nor_other_variants(project, cache):
    for stem in "ab":
        header(project, f"src/{stem}.h")(0)
    project.write("src/b.h", "#define FLOOR 0")
    floored(project, "neon", COMPOSED + "#include HEADER(STEM)", parameters={"stem": ["a", "b"], "unused": [1, 2]})
    hashes = [result["source_hash"] for result in project.check().results]
    assert hashes[0] == hashes[1] != hashes[2] == hashes[3]
    moved = Project(shutil.copytree(project.folder, project.folder.parent / "moved"), cache)
    moved.kernels = project.kernels
    assert {result["source_hash"] for result in moved.check("--filter", "stem=b").results} == {hashes[2]}


def test_a_plain_source_keeps_the_hash_that_0_1_0_gave_it(project):
    project.write("src/limit.h", '#pragma once\r\n#if 0\r\n#include "unused.h"\r\n#endif\r\n#define FLOOR 0.0f\r\n')
    project.write("src/unused.h", '// #include "limit.h"\n')
    floored(project, "neon", '#include <math.h>\n#include "limit.h"')
    assert project.check().results[0]["source_hash"] == "1653c38943dedc1a04d99f06f96d2f7b"


@pytest.mark.parametrize("backend", ["opencl", "neon"])
def test_guarded_headers_are_read_once(project, backend):
    for index in range(30):
        includes = "".join(f'#include "g{earlier}.h"\n' for earlier in range(index))
        project.write(f"src/g{index}.h", f"#ifndef G{index}\n#define G{index}\n{includes}#define FLOOR 0.0f\n#endif\n")
    floored(project, backend, '#include "g29.h"', parameters={"unroll": [1, 2]})
    assert project.check("--jobs", 1).verdicts() == ["pass"] * 2


def test_an_edit_during_a_run_does_not_reach_it(project):
    script = 'case "$*" in *-shared*) echo "#define FLOOR 1.0f" >src/limit.h;; esac\nexec aarch64-linux-gnu-g++ "$@"'
    project.write("cxx", "#!/bin/sh\n" + script).chmod(0o755)
    header(project, "src/limit.h")(0)
    floored(project, "neon", '#include "limit.h"')
    assert project.check("--cxx", "./cxx").verdicts() == ["pass"]
    assert project.check("--cxx", "./cxx").verdicts() == [("fail", "mismatch")]
