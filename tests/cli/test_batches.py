"""A variant's verdict in a batch is the one that it has alone."""

import pytest
from conftest import RELU

BUILD_ERROR = ("build_error", "compile")
MISMATCH = ("fail", "mismatch")


def variants(project, file, before, value="src[i] > 0 ? src[i] : 0", count=2, **manifest):
    """Checks a relu for each V from 1 to `count`, on one lane so that they would share a program."""
    start = {"k.cl": "kernel", "k.c": "#define global\n", "k.cpp": '#define global\nextern "C"'}[file]
    loop = "for (int i = get_global_id(0); i < n; i += n)" if file == "k.cl" else "for (int i = 0; i < n; ++i)"
    source = (
        f"{before}\n{start} void relu(global const float* src, global float* dst, int n) {{ {loop} dst[i] = {value}; }}"
    )
    supports = {"dtype": ["f32"], "shape": [RELU["shape"]]}
    project.kernel(file, source, parameters={"v": list(range(1, count + 1))}, supports=supports, **manifest)
    return project.check("--jobs", 1)


def only(variant, text, otherwise=""):
    return f"#if V == {variant}\n{text}\n#else\n{otherwise}\n#endif\n"


CLIP = "float clip(float x) { return x > 0 ? x : 0; }"


@pytest.mark.parametrize(
    ("file", "before", "value", "second"),
    [
        ("k.cpp", only(1, "#include <math.h>"), "fmaxf(src[i], 0)", BUILD_ERROR),
        ("k.c", only(1, "#include <math.h>"), "src[i] > 0 ? src[i] : 0 * M_PI", BUILD_ERROR),
        ("k.cpp", only(2, "float early() { return fabsf(1); }") + "#include <math.h>", "fmaxf(src[i], 0)", BUILD_ERROR),
        (
            "k.c",
            only(1, "#define NDEBUG") + "#include <assert.h>",
            "(assert(n < 0), src[i] > 0 ? src[i] : 0)",
            ("crash", "signal"),
        ),
        ("k.cpp", only(1, 'extern "C" ' + CLIP, 'extern "C" float clip(float);'), "clip(src[i])", BUILD_ERROR),
        ("k.c", only(1, CLIP, "float clip(float);"), "clip(src[i])", BUILD_ERROR),
        ("k.cpp", "#include <math.h>\n" + only(2, "static float y1;"), "fmaxf(src[i], 0)", BUILD_ERROR),
        (
            "k.c",
            only(1, "#pragma pack(1)") + "struct pair { char a; int b; };",
            "src[i] > 0 ? src[i] : sizeof(struct pair) - 5",
            MISMATCH,
        ),
        ("k.cl", f"#define DECLARE {CLIP}\n" + only(1, "DECLARE"), "clip(src[i])", BUILD_ERROR),
        ("k.cl", "#define NAME(x) cl##x\n" + only(1, CLIP.replace("clip", "NAME(ip)")), "clip(src[i])", BUILD_ERROR),
        ("k.cl", only(2, "float step(float x, float y) { return x; }"), "fmax(src[i], 0)", BUILD_ERROR),
        (
            "k.cl",
            only(1, "#define FLOOR 0") + "#ifndef FLOOR\n#define FLOOR 1\n#endif",
            "fmax(src[i], FLOOR)",
            MISMATCH,
        ),
        ("k.cl", "", "fmax(src[i], (float)(V - 1 - __COUNTER__))", MISMATCH),
        (
            "k.cl",
            only(1, "#pragma pack(1)") + "struct pair { char a; int b; };",
            "src[i] > 0 ? src[i] : sizeof(struct pair) - 5",
            MISMATCH,
        ),
    ],
)
def test_one_build_lends_another_nothing(project, file, before, value, second):
    assert variants(project, file, before, value).verdicts() == ["pass", second]


def test_an_extension_stays_with_the_build_that_enables_it(project):
    before = (
        only(1, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
        + "#if V == 2\n#ifdef cl_khr_fp16\nhalf h(half x) { return x; }\n#endif\n#endif"
    )
    together = variants(project, "k.cl", before).verdicts()
    assert together[1:] == project.check("--filter", "v=2", "--cache-dir", "empty").verdicts()


@pytest.mark.parametrize("file", ["k.cl", "k.c", "k.cpp"])
def test_ordinary_variants_still_share_a_program(project, file):
    project.write("clip.h", f"#pragma once\ntypedef float real;\nstatic inline {CLIP}")
    system = "" if file == "k.cl" else "#include <math.h>\n" + only(3, "#include <string.h>")
    run = variants(project, file, f'#include "clip.h"\n{system}\n#include "clip.h"', "clip(src[i])", count=3)
    built = [result["checked"]["built"] for result in run.results]
    assert (run.code, built[:2]) == (0, ["in a batch"] * 2)
