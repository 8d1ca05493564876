"""Libraries of users' kernels with every form of launch, through their own tests and through a user's program."""

import json
import subprocess

import pytest
from conftest import RELU, ROOT
from libraries import NEON, QEMU, STRICT, add_program, build, call, generate
from test_launches import BLOCKED, FROM_BLOCKS, Launches

# Its names are keywords of C, and it has a constant and two outputs.
OPERATOR = {
    "name": "prefix_scale",
    "axes": ["long"],
    "fields": {"default": [2, 3]},
    "inputs": {"src": ["long"], "int": {"shape": ["long"], "constant": True}},
    "outputs": {"dst": ["long"], "copy": ["long"]},
    "formula": ["dst[i] = src[i] * int[i] * default", "copy[i] = src[i]"],
}
SCALE = """#include "parts/factor.h"
#include "parts/factor.h"
kernel void pack(global const float* from, global float* to, int n) { EACH(n) to[i] = from[i]; }
kernel void scale(global const float* src, global const float* packed, global float* dst, global float* copy, int n) {
  EACH(n) dst[i] = (copy[i] = src[i]) * packed[i] * factor();
}"""
STRIDED = """kernel void rows(global const char* src, global char* dst, long from, long to, long a, long b, int width, int n) {
  EACH(n) ((global float*)(dst + to + i / width * b))[i % width] = RELU(((global const float*)(src + from + i / width * a))[i % width]);
}"""
OPENCL_FORMS = """struct Settings { char tag; float3 bounds; short steps[3]; };
kernel void forms(read_only image1d_buffer_t src, write_only image2d_t dst, local int* spare, int2 pair, struct Settings s) {
  const int at = get_global_id(0);
  if (pair.y == 7 && s.bounds.z == 3 && s.steps[2] == -6) write_imagef(dst, (int2)(at, 0), fabs(read_imagef(src, at)));
}"""
NEON_FORMS = """typedef float Four __attribute__((vector_size(16)));
struct Job { char tag; const float* src; float* dst; __fp16 h; Four v; long begin, end; };
void forms(const struct Job* job, signed char c, double d, __fp16 h, Four v) {
  if (c != -3 || d != 0.1 || h != 1.5f || v[3] != 4 || job->h != 0.25f || job->v[1] != 2) return;
  for (long i = job->begin; i < job->end; ++i) job->dst[i] = __builtin_fabsf(job->src[i]);
}
void keep(const float* src, const float** kept, int n) { *kept = src; }
void from_kept(const float** kept, float* dst, int n) { copy(*kept, dst, n); }"""


def add_kernels(launches):
    """Gives each kernel with its case."""
    project, is_neon = launches.project, launches.suffix == ".c"
    cases = {}

    def add(name, case, source="", supports=(), **manifest):
        launches.add(name, source, supports={"dtype": ["f32"]} | dict(supports), **manifest)
        cases[name] = case

    small = {"requires": ["dst.size < 3000"]}
    steps = [launches.call("copy", "src", "middle"), launches.call("relu", "middle", "dst")]
    more = {"buffers": {"middle": "dst.size * 4"}, "requires": ["dst.size % 2 == 0"]}
    if is_neon:
        steps[0] = launches.call("from_kept", "kept", "middle")
        more |= {"prepare": launches.call("keep", "src", "kept"), "buffers": more["buffers"] | {"kept": 8}}
    add("steps", RELU | {"shape": [64]}, NEON_FORMS if is_neon else "", steps=steps, **more)
    strides = [{"long": name} for name in ("src.offset", "dst.offset", "src.stride1", "dst.stride1")]
    rows = launches.call("rows", "src", "dst", *strides, {"int": "dst.dim0"})
    add("strided", RELU | {"shape": [4, 8], "strided": True}, STRIDED, {"strided": [True]}, **rows, **small)
    relu = launches.call("relu", "src", "dst")
    add("in_place", RELU | {"shape": [2, 3, 4], "in_place": True}, "", {"in_place": [True]}, **relu, **small)
    unblock = launches.call("unblock", "src", "dst", {"int": "dst.h * dst.w"}, {"int": "dst.c"})
    layouts = {"src": "nc4hw4", "dst": {"size": BLOCKED, "index": "((i3 * dst.h + i2) * dst.w + i1) * dst.c + i0"}}
    add("blocks", RELU | {"shape": [2, 3, 5, 7]}, FROM_BLOCKS, layouts=layouts, **unblock, **small)

    four = {"float4": [1, 2, 3, 4]}
    if is_neon:
        job = {"struct": [{"char": 9}, "src", "dst", {"half": 0.25}, four, "begin", "end"]}
        forms = {"args": [job, {"char": -3}, {"double": 0.1}, {"half": 1.5}, four], "work": "dst.size", "threads": 3}
    else:
        args = [{"image1d_buffer": "src", "width": 6, "pixel": "float4"}, {"image2d": "dst", "width": 8, "height": 2}]
        args += [{"local_bytes": 16}, {"int2": [-1, 7]}]
        forms = {
            "args": [*args, {"struct": [{"char": 9}, {"float3": [1, 2, 3]}, {"short": [4, 5, -6]}]}],
            "global": [6],
        }
    case = {"op": "activation", "shape": [3, 8], "activation": "abs"}
    add("forms", case, NEON_FORMS if is_neon else OPENCL_FORMS, {"shape": [[3, 8]]}, entry="forms", **forms)

    project.write("parts/factor.h", "#pragma once\nstatic inline float factor(void) { return FACTOR; }\n")
    count = {"count": "long"}
    add(
        "scale",
        {"op": "prefix_scale", "long": 10},
        SCALE,
        {"default": [2]},
        op="prefix_scale",
        # An OpenCL kernel is built again for each value.
        defines={"FACTOR": "default" if is_neon else "default + floor(long / 1e9)"},
        buffers={"packed": "4 * long"},
        prepare=launches.call("pack", "int", "packed", **count),
        steps=[launches.call("scale", "src", "packed", "dst", "copy", **count)],
    )
    return cases


def add_archive(project):
    project.write("lib.c", "void square(const float* s, float* d, int n) { while (n--) d[n] = s[n] * s[n]; }")
    call(project, "aarch64-linux-gnu-gcc", "-c", "-fPIC", "-fvisibility=hidden", "lib.c")
    call(project, "aarch64-linux-gnu-ar", "rcs", "lib.a", "lib.o")
    manifest = {"name": "archive", "op": "activation", "backend": "neon", "link": ["lib.a"], "entry": "square"}
    manifest |= {"supports": {"dtype": ["f32"], "shape": [[9]]}, "args": ["src", "dst", {"int": "dst.size"}]}
    project.write("archive.json", manifest)
    return {"archive": {"op": "activation", "shape": [9], "activation": "square"}}


@pytest.mark.parametrize("suffix", [".cl", ".c"])
def test_every_form_of_launch(project, suffix):
    is_neon = suffix == ".c"
    cases = add_kernels(Launches(project, suffix)) | (add_archive(project) if is_neon else {})
    project.write("operator.json", OPERATOR)
    configs = {
        name: {"operators": ["operator.json"], "kernels": [f"{name}.json"], "cases": [cases[name]]} for name in cases
    }
    quantized = {"op": "fully_connected", "shape": [2, 16], "out_channels": 96, "has_bias": False}
    configs["builtin"] = {"cases": [quantized | {"dtype": "qasymm8_signed", "per_channel": True}]}
    if is_neon:
        configs["builtin"]["cases"][0]["parameters"] = {"threads": [2]}
    for name, config in configs.items():
        device = NEON if is_neon else ()
        run = project.fuselab(
            "tune", project.write("c.json", config), "--max-evals", 1, *device, "-o", f"r/{name}.json"
        )
        assert run.code == 0, run.out + run.err
    generate(project, "library", *project.folder.glob("r/*.json"), "--prefix", "mine")
    generate(project, "second", "r/steps.json", "--prefix", "other")
    for file in [*project.folder.glob(f"*{suffix}"), *project.folder.glob("lib.a"), project.folder / "parts/factor.h"]:
        file.unlink()

    libraries = {"library": "mine"} | ({} if is_neon else {"second": "other"})
    add_program(project, libraries, ROOT / "tests" / "cli" / "library_user.c")
    strict = [] if is_neon else [f"-DCMAKE_CXX_FLAGS={STRICT}"]
    build(project, ".", "build", "-DMINE_TESTS=ON", *strict, cross="library/aarch64.cmake" if is_neon else None)
    assert f"[  PASSED  ] {2 * len(configs)} tests" in call(project, "ctest", "--test-dir", "build/library", "-V")
    (project.folder / "programs").mkdir()
    call(project, *(QEMU if is_neon else ()), "build/program")
    if is_neon:
        return

    programs = list(project.folder.glob("programs/*"))
    whole = programs[0].read_bytes()
    programs[0].write_bytes(whole[: len(whole) // 2])
    times = [file.stat().st_mtime_ns for file in programs]
    call(project, "build/program")
    assert [file.stat().st_mtime_ns == time for file, time in zip(programs, times)] == [False] + [True] * 3
    timed = json.loads(
        call(project, "build/library/mine_benchmark", "--benchmark_format=json", "--benchmark_filter=/64/")
    )
    assert [row.get("median_ns", row["real_time"]) > 0 for row in timed["benchmarks"]] == [True, True]

    # The generated tests can fail.
    inputs = min(project.folder.glob("library/tests/values/activation_f32_64*/src.bin"))
    inputs.write_bytes(inputs.read_bytes()[4:])
    assert subprocess.run([project.folder / "build/library/mine_tests"], capture_output=True).returncode == 1


def test_writing_again_replaces_only_generated_files(project):
    for name in ("first", "second"):
        project.kernels.clear()
        project.opencl(name, before=f"// {name}", supports={"dtype": ["f32"], "shape": [RELU["shape"]]})
        assert project.run().code == 0
        generate(project, "library", "results.json", "--prefix", name)
        project.write("library/src/mine.txt", "mine")
    assert sorted(file.name for file in project.folder.glob("library/include/*")) == ["second.h", "second_api.h"]
    assert len(list(project.folder.glob("library/kernels/*"))) == 1
    assert "mine.txt" not in (project.folder / "library/generated.txt").read_text()
