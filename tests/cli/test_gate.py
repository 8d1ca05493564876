"""What a failure says, when a pass counts, and the options for CI."""

import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import RELU, needs_oclgrind, validate

LOSES_TAIL = "if (i < n / VEC_SIZE * VEC_SIZE) dst[i] = fmax(src[i], 0.0f);"


def test_a_failure_explains_itself_once_and_reproduces(project):
    project.opencl("tail", LOSES_TAIL, parameters={"vec_size": [1, 4, 8, 16]})
    run = project.check()
    assert (run.code, run.verdicts()) == (1, ["pass"] + [("fail", "unwritten")] * 3)
    fault = run.results[1]["fault"]
    assert fault["case"]["shape"] == [1] * len(fault["case"]["shape"])
    assert set(fault["element"]) == {"tensor", "coordinates", "expected", "actual", "bound"}
    assert fault["inputs"].startswith("src[0")
    assert fault["patterns"] == ["only the last 3 of the tensor"]
    assert fault["map"][-1].split()[0] == "." * 44 + "---"
    assert run.out.count("FAIL") == 1
    assert "and 2 more in the same way" in run.out

    elsewhere = project.folder.parent
    again = subprocess.run(fault["reproduce"], shell=True, cwd=elsewhere, env=project.environment, check=False)
    assert again.returncode == 1
    (file,) = (elsewhere / "results").iterdir()
    assert [r["fault"]["message"] for r in json.loads(file.read_text())["results"]] == [fault["message"]]


def test_a_lost_tail_of_rows_is_told_from_that_of_the_tensor(project):
    source = """kernel void relu(global const float* src, global float* dst, int width) {
      const int i = get_global_id(0);
      if (i % width < width / 4 * 4) dst[i] = fmax(src[i], 0.0f);
    }"""
    project.kernel("rows.cl", source, args=["src", "dst", {"int": "dst.dim0"}])
    assert project.check().results[0]["fault"]["patterns"] == ["only the last 3 of each row"]


def test_a_fault_that_needs_a_field_names_it(project):
    source = """kernel void taps(global const float* src, global const float* w, global float* dst, int width, int out) {
      const int x = get_global_id(0), row = get_global_id(1);
      dst[row * out + x] = src[row * width + x] * w[0] + src[row * width + x + 1] * w[1];
    }"""
    supports = {"dtype": "f32", "kernel_size": [1, 2], "stride": [1, 1], "padding": "valid", "has_bias": False}
    project.kernel(
        "taps.cl",
        source,
        op="depthwise",
        entry="taps",
        supports=supports | {"depth_multiplier": 1},
        requires=["src.c == 1"],
        args=["src", "weights", "dst", {"int": "src.w"}, {"int": "dst.w"}],
        **{"global": ["dst.w", "dst.size / dst.w"]},
    )
    run = project.check(cases=[{"op": "depthwise", "shape": [1, 8, 8, 1], "kernel_size": [1, 2], "has_bias": False}])
    assert "only where dilation > 1: restrict `supports` if that is not meant to work" in run.out


def test_a_missing_device_is_exit_3_unless_something_failed(project, tmp_path):
    project.opencl("right")
    project.neon("also_right")
    run = project.check("--cxx", "no-such-compiler")
    assert (run.code, run.verdicts(), run.document["run"]["complete"]) == (3, ["pass"], False)
    assert project.check("--device", "opencl").code == 0
    assert project.check("--device", "opencl:99").code == 3
    assert project.check("--device", "neon:no-such-cpu").code == 3

    project.environment["OCL_ICD_VENDORS"] = str(tmp_path)
    run = project.check()
    assert run.code == 3
    assert "pocl-opencl-icd" in run.err
    assert "--device neon" in run.err
    project.neon("also_right", "--n;")
    assert project.check().code == 1


@pytest.mark.parametrize(
    ("manifest", "case", "options", "cause"),
    [
        ({}, {"dtype": ["f32", "f16"]}, [], "mine does not support this dtype"),
        ({"requires": ["dst.size < 9"]}, {}, [], "mine requires dst.size < 9"),
        ({"features": ["cl_no_such_extension"]}, {}, [], "the device lacks cl_no_such_extension"),
        ({"local": [1000000]}, {}, [], "past this device's limit"),
        ({}, {"range": [-9, -1]}, [], "after 8 draws, an output of zeros would pass"),
        ({}, {}, ["--filter", "no-such-id"], "matches --filter"),
        ({}, {}, ["--device", "opencl", "--device", "neon"], "nothing was checked on neon"),
    ],
)
def test_nothing_checked_is_exit_3(project, manifest, case, options, cause):
    project.opencl("mine", **manifest)
    run = project.check(*options, cases=[RELU | case])
    assert run.code == 3
    assert cause in run.err


def test_a_named_kernel_that_claims_no_case_is_exit_3(project):
    project.opencl("used")
    project.opencl("idle", supports={"activation": ["gelu"]})
    run = project.check()
    assert (run.code, run.verdicts()) == (3, ["pass"])
    assert "idle.json" in run.err


def test_a_feature_is_skipped_where_it_is_missing_and_fails_where_it_is_not_declared(project):
    half = '__asm__ volatile("fadd h7, h7, h7" ::: "v7");'
    project.neon("declared", half, features=["fp16"])
    project.neon("undeclared", half, options=["-march=armv8.2-a+fp16"])
    run = project.check("--device", "neon:cortex-a53", "--device", "neon:neoverse-n1")
    assert run.verdicts() == [("skipped", "feature"), ("crash", "signal"), "pass", ("crash", "signal")]
    assert "undeclared feature fp16, which is a SIGILL" in run.out


def test_a_kernel_for_one_type_of_device_is_skipped_on_another(project):
    project.opencl("for_cpus", features=["cpu"])
    project.opencl("for_gpus", features=["gpu"])
    run = project.check("--device", "opencl:portable")
    assert (run.code, run.verdicts()) == (3, ["pass", ("skipped", "feature")])
    assert "for_gpus.json" in run.err


@pytest.mark.parametrize("command", ["run", "tune"])
def test_a_kernel_made_for_another_type_of_device_runs_but_is_not_the_default(project, command):
    project.opencl("for_gpus", made_for="gpu")
    project.opencl("for_cpus", made_for="cpu")
    run = project.check("--device", "opencl:portable", command=command)
    assert (run.code, run.verdicts()) == (0, ["pass", "pass"])
    assert [result["kernel"] for result in run.results if result.get("default")] == ["for_cpus"]


@pytest.mark.parametrize(
    ("case", "order"),
    [
        ({"op": "conv", "out_channels": 8, "dtype": "qasymm8"}, ["nhwc_i8mm", "nhwc_dot", "nhwc"]),
        ({"op": "conv", "out_channels": 8}, ["nhwc", "winograd"]),
        ({"op": "depthwise", "kernel_size": [5, 5], "dtype": "qasymm8"}, ["large_nhwc", "quantized"]),
    ],
)
def test_the_most_specific_builtin_kernel_comes_first_unless_its_accuracy_is_relaxed(project, case, order):
    listing = project.check("--dry-run", cases=[{"shape": [1, 6, 6, 8], "kernel_size": [3, 3]} | case]).out
    assert list(dict.fromkeys(re.findall(rf"/{case['op']}_(\w+)_neon/", listing))) == order


def test_known_failures_do_not_fail_the_run_and_junit_stays_text(project):
    name = '<b>&"tail"\x1b'
    project.opencl("tail", LOSES_TAIL, name=name, parameters={"vec_size": [1, 4, 8]})
    known = {"known_failures": [{"id": "*/vec_size=1", "reason": "old"}, {"id": "*=4", "reason": "a < b"}]}
    validate(known, "known-failures")
    run = project.check("--known-failures", project.write("known.json", known), "--junit", "junit.xml")
    assert run.code == 1
    assert "NOW PASSES: the known failure '*/vec_size=1'" in run.out
    assert "\x1b" not in run.out
    (suite,) = ElementTree.parse(project.folder / "junit.xml").getroot()
    assert [[child.tag for child in test] for test in suite] == [[], ["skipped"], ["failure"]]
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert '<b>&"tail"' in suite[0].get("name")

    known["known_failures"].append({"id": "*=8", "device": "opencl", "reason": "too"})
    assert project.check("--known-failures", project.write("known.json", known)).code == 0


def test_exhaustive_finds_one_wrong_half_and_a_broken_promise(project):
    source = """kernel void relu(global const ushort* src, global ushort* dst, long n) {
      for (long i = get_global_id(0); i < n; i += 64) dst[i] = src[i] >> 15 || src[i] == ODD_ONE ? 0 : src[i];
    }"""
    common = {"supports": {"dtype": "f16"}, "args": ["src", "dst", {"long": "dst.size"}], "global": [64]}
    project.kernel("rare.cl", source, defines={"ODD_ONE": 0x7C00}, **common)
    project.kernel("promise.cl", source, defines={"ODD_ONE": 0}, nan="propagate", **common)
    case = RELU | {"dtype": "f16"}
    assert project.check(cases=[case]).code == 0
    faults = [result["fault"] for result in project.check("--exhaustive", cases=[case]).results]
    assert [fault["element"]["expected"] for fault in faults] == ["inf", "nan"]


@needs_oclgrind
def test_sanitize_finds_what_the_device_hides(project):
    project.opencl("right")
    project.opencl("race", "dst[i] = fmax(src[i], 0.0f); if (i > 0) dst[0] = src[i], dst[0] = fmax(src[0], 0.0f);")
    unset = "float spare[2]; spare[i & 1] = 0; dst[i] = spare[n & 1] == 0.1234f ? 1 : fmax(src[i], 0.0f);"
    project.opencl("unset", unset, options=["-cl-opt-disable"])
    wide = "float spare[4] = {0}; spare[i % 5] = 1; dst[i] = spare[n & 3] > 2 ? 1 : fmax(src[i], 0.0f);"
    project.opencl("overrun", wide)
    run = project.check("--sanitize")
    assert run.verdicts() == ["pass"] + [("fail", "nondeterministic")] * 2 + [("fail", "out_of_bounds")]
    assert run.results[0]["checked"]["oclgrind"] == "passed"
    assert "data race" in run.results[1]["fault"]["message"]
    assert "race.cl" in run.results[1]["fault"]["message"]


@needs_oclgrind
def test_sanitize_does_not_blame_a_kernel_for_oclgrinds_limits(project):
    # A quotient with its remainder compiles to an instruction that Oclgrind 21.10 cannot track.
    project.opencl("divides", "const int at = i / n * (n + 1) + i % n; dst[at] = fmax(src[at], 0.0f);")
    # Scratch memory that grows from probe to probe.
    source = """kernel void stage(global const float* src, global float* kept) { kept[get_global_id(0)] = src[get_global_id(0)]; }
    kernel void relu(global const float* kept, global float* dst) {
      dst[get_global_id(0)] = fmax(kept[get_global_id(0)], 0.0f);
    }"""
    steps = [
        {"entry": "stage", "args": ["src", "kept"], "global": ["dst.size"]},
        {"entry": "relu", "args": ["kept", "dst"], "global": ["dst.size"]},
    ]
    project.kernel("staged.cl", source, buffers={"kept": "4 * dst.size"}, steps=steps)
    run = project.check("--sanitize")
    assert run.verdicts() == ["pass", "pass"]
    assert run.results[1]["checked"]["uninitialised_values"] == "passed"


def test_emulation_shrinks_a_large_case_and_says_so(project):
    project.neon("mine")
    run = project.check("--device", "neon:neoverse-n1", cases=[RELU | {"shape": [1, 512, 512, 64]}])
    assert run.results[0]["checked"]["shrunk_to"]["shape"] == [1, 128, 256, 64]


@needs_oclgrind
def test_the_gate_works_on_a_device_with_its_own_memory(project, tmp_path):
    driver = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    (tmp_path / "oclgrind.icd").write_text(str(driver))
    project.environment["OCL_ICD_VENDORS"] = str(tmp_path)
    small = {"requires": ["dst.size <= 40"]}
    project.opencl("right", supports={"dtype": "f32", "in_place": True}, **small)
    project.opencl("wrong", "dst[i] = src[i];", **small)
    project.opencl("scribbles", "dst[i] = fmax(src[i], 0.0f); ((global float*)src)[i] = 1;", **small)
    case = RELU | {"shape": [5, 7]}
    assert project.check(cases=[case]).code == 3
    run = project.check("--device", "opencl:oclgrind", cases=[case])
    assert run.verdicts() == ["pass", ("fail", "mismatch"), ("fail", "input_modified")]
