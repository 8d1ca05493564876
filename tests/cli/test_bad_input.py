"""Bad input gets exit 2 with the file, the place and the cause; input as people save it is fine."""

import json

import pytest
from conftest import RELU

ADD = {"op": "elementwise", "function": "add", "shape": [2, 3]}
DEPTHWISE = {"op": "depthwise", "shape": [1, 8, 8, 4], "kernel_size": [3, 3]}
ADD_MUL_ADD = {"op": "add_mul_add", "shape": [2, 4]}
EIGHT_BIT = DEPTHWISE | {"dtype": "qasymm8"}

BAD_CASES = [
    (RELU | {"dtpye": "f32"}, ".dtpye", "did you mean 'dtype'?"),
    ({"opp": "activation", "shape": [1]}, ".opp", "did you mean 'op'?"),
    (RELU | {"op": "activaton"}, ".op", "did you mean 'activation'?"),
    (RELU | {"activation": ["relu", "logisitc"]}, ".activation[1]", "did you mean 'logistic'?"),
    (RELU | {"activation": "brelu"}, ".activation", "needs a stated"),
    (RELU | {"activation": {"type": "lu_brelu", "a": 1, "b": 2}}, ".activation", "b > a"),
    (RELU | {"activation": {"type": "relu", "a": 6}}, ".activation.a", "relu has no constant a"),
    (RELU | {"activation": {"type": "lrelu", "a": "0,1"}}, ".activation.a", "expected a number"),
    (RELU | {"activation": {"type": "lrelu", "a": 1e60}}, ".activation.a", "32-bit float"),
    (RELU | {"shape": "1x8"}, ".shape", "expected an array"),
    (RELU | {"shape": [1, 0]}, ".shape[1]", "at least 1"),
    (RELU | {"shape": [[1], [-3]]}, ".shape[1][0]", "at least 1"),
    (RELU | {"shape": [1.5]}, ".shape[0]", "whole number"),
    (RELU | {"shape": [1] * 7}, ".shape", "1 to 6 extents"),
    (RELU | {"shape": [100000, 100000]}, ".shape", "80000000000 bytes"),
    (RELU | {"shape": [2**30] * 6}, ".shape", "memory limit"),
    (RELU | {"dtype": []}, ".dtype", "the list is empty"),
    (RELU | {"dtype": "s32"}, ".dtype", "not defined for s32"),
    (RELU | {"in_place": "yes"}, ".in_place", "expected true or false"),
    (RELU | {"range": [2, 1]}, ".range", "above the high end"),
    (RELU | {"tolerance": {"abs": -1}}, ".tolerance.abs", "negative"),
    (RELU | {"parameters": {"vec_sise": 4}}, ".parameters.vec_sise", "did you mean 'vec_size'?"),
    (RELU | {"parameters": {"vec_size": [4, 0]}}, ".parameters.vec_size[1]", "at least 1"),
    (RELU | {"inputs": {"src": "absent.npy"}}, ".inputs.src", "absent.npy: cannot read"),
    ({"op": "elementwise", "shape": [1]}, "", "'function' is missing"),
    (ADD | {"rhs_shape": [2]}, ".rhs_shape", "cannot broadcast"),
    (ADD | {"shape": [3], "rhs_shape": [2, 3], "in_place": True}, ".in_place", "the output's shape"),
    (ADD | {"dtype": "qasymm8", "activation": "gelu"}, ".activation", "relu family"),
    (ADD | {"dtype": "u8", "function": "pow"}, ".function", "pow is defined for floats"),
    (DEPTHWISE | {"layout": ["nhwc", "nchw"]}, ".shape", "lists both layouts"),
    (DEPTHWISE | {"dilation": [4, 1]}, ".kernel_size", "spans 9 rows"),
    (DEPTHWISE | {"stride": [0, 1]}, ".stride[0]", "at least 1"),
    (EIGHT_BIT | {"quantization": {"weights": {"scales": [1, 2]}}}, ".quantization.weights", "need 4 scales"),
    (EIGHT_BIT | {"quantization": {"src": {"scale": 0}}}, ".quantization.src.scale", "positive"),
    (EIGHT_BIT | {"quantization": {"src": {"scale": 1, "zero_point": -1}}}, ".quantization.src", "outside"),
    ({"op": "yolo", "shape": [1, 2, 2, 16], "classes": 2}, ".classes", "multiple of classes + 5"),
    (ADD_MUL_ADD | {"policy": "wrap"}, ".policy", "can only saturate"),
    (ADD_MUL_ADD | {"activation": "tanh"}, ".activation", "relu family"),
    (ADD_MUL_ADD | {"dtype": "s16"}, ".dtype", "not defined for s16"),
    (ADD_MUL_ADD | {"rhs_shape": [4]}, ".rhs_shape", "does not broadcast"),
    (ADD_MUL_ADD | {"mul_shape": [1, 4]}, ".mul_shape", "must be 1-D"),
    (ADD_MUL_ADD | {"mul_shape": [4], "add_shape": [2]}, ".add_shape", "the same shape"),
    (ADD_MUL_ADD | {"add_shape": [2]}, ".add_shape", "fastest dimension"),
    (ADD_MUL_ADD | {"dtype": "qasymm8", "quantization": {"mul": {"scale": 1}}}, ".quantization.mul", "is f32"),
]


@pytest.mark.parametrize(("case", "place", "cause"), BAD_CASES)
def test_a_bad_case_is_named(project, case, place, cause):
    run = project.check(cases=[RELU, case])
    assert run.code == 2
    assert f"config.json: $.cases[1]{place}: " in run.err
    assert cause in run.err
    assert not run.document


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"cases": [\n{"op": }]}', "$.cases[0].op: broken JSON: parse error at line 2"),
        ("", "broken JSON"),
        ("[]", "expected an object"),
        ('{"cases": []}', "the list is empty"),
        ('{"cases": [], "cases": []}', "appears twice"),
        ('{"version": 2, "cases": []}', "needs a newer fuselab"),
        pytest.param("[" * 100000, "nested more than", id="deep"),
        (json.dumps({"kernels": ["absent.json"], "cases": [RELU]}), "$.kernels[0]: cannot read absent.json"),
    ],
)
def test_a_bad_file_is_named(project, text, cause):
    project.write("bad.json", text)
    run = project.fuselab("check", "bad.json")
    assert (run.code, run.err.split(": ")[1]) == (2, "bad.json")
    assert cause in run.err


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"globl": [1]}, "$.globl: unknown key 'globl'; did you mean 'global'?"),
        ({"args": ["scr"]}, "$.args[0]: unknown tensor 'scr'; did you mean 'src'?"),
        ({"args": [{"itn": 1}]}, "did you mean 'int'?"),
        ({"global": ["dst.size / 3"]}, "$.global[0]: 'dst.size / 3' is 341.3"),
        ({"source": "absent.cl"}, "$.source: "),
        ({"threads": 2}, "the opencl back end has no 'threads'"),
        ({"supports": {"dtype": ["f64"]}}, "$.supports.dtype[0]: unknown data type"),
        ({"parameters": {"a": [1]}}, "already means something"),
    ],
)
def test_a_bad_manifest_is_named(project, manifest, cause):
    project.opencl("mine", **manifest)
    run = project.check()
    assert (run.code, run.err.split(": ")[1]) == (2, "mine.json")
    assert cause in run.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["chek"],
        ["check"],
        ["check", "absent.json"],
        ["check", "config.json", "--jobs", "0"],
        ["check", "config.json", "--seed", "-1"],
        ["check", "config.json", "--filter", "("],
        ["check", "config.json", "--device", "cuda"],
        ["check", "config.json", "-o", "config.json"],
        ["check", "config.json", "-o", "config.json/results.json"],
        ["table", "config.json", "-o", "table.json"],
        ["init", "--op", "convv", "--backend", "neon", "new"],
    ],
)
def test_bad_usage_exits_2_and_loses_nothing(project, arguments):
    before = project.config().read_text()
    run = project.fuselab(*arguments)
    assert run.code == 2
    assert run.err
    assert (project.folder / "config.json").read_text() == before


def test_too_many_variants_are_refused_with_the_count(project):
    hundred = list(range(1, 101))
    project.opencl("mine", parameters={name: hundred for name in "wxyz"})
    assert "100000000 variants; the limit is 1000000" in project.check().err
    lists = RELU | {"shape": [[n] for n in hundred], "activation": {"type": "linear", "a": hundred, "b": hundred}}
    assert "1000000 cases" in project.check(cases=[lists]).err


def test_a_config_as_people_save_it_means_the_same(project):
    project.config(ADD | {"dtype": "f32", "activation": {"type": "brelu", "a": 6}})
    clean = project.fuselab("check", "config.json", "--dry-run")
    text = """// The residual add.
    {"Cases": [{"op": "Elementwise", /* not sub */ "function": "ADD", "shape": [2.0, 3], "dtype": "F32",
                "activation": ["RELU6", {"type": "BOUNDED_RELU", "A": 6, "B": 0}]}]}"""
    (project.folder / "saved.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    saved = project.fuselab("check", "saved.json", "--dry-run")
    assert (saved.code, saved.out) == (0, clean.out)
    assert "elementwise/add/f32/2x3/brelu(6)/elementwise_cl/vec_size=" in clean.out
