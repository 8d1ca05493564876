"""ONNX models as exporters write them: their fusions, their layouts, 8-bit values and unknown operators."""

import math

import numpy as np
import pytest
from conftest import validate
from onnx_cases import ON_REFERENCE
from test_onnx import f32, i8, i32, i64, kernel_cases, node, output, run, u8

RANDOM = np.random.default_rng(1)
IMAGE = RANDOM.normal(size=(1, 4, 5, 6)).astype(f32) * 2
W = RANDOM.normal(size=(4, 4, 1, 1)).astype(f32)
B = RANDOM.normal(size=(4, 1, 1)).astype(f32)
ROW = RANDOM.normal(size=6).astype(f32)
NUMBERS = {"half": 0.5, "one": 1, "two": 2, "three": 3, "six": 6, "zero": 0, "root": 2**0.5, "eps": 1e-3}
NUMBERS |= {"cubic": 0.044715, "gain": (2 / math.pi) ** 0.5, "quick": 1.702}
CONSTANTS = {name: f32(value) for name, value in NUMBERS.items()} | {"w": W, "b": B, "row": ROW}
CONVOLVED = np.einsum("oi,nihw->nohw", W[..., 0, 0], IMAGE)
CENTRED = IMAGE - IMAGE.mean(-1, keepdims=True)


def mean(text):
    return node(text.replace("=", "= ReduceMean"), axes=[-1])


def fused_cases(result):
    return [one["case_id"] for one in result.document["graph"]["nodes"] if "case_id" in one]


STEPS = {
    "/hard_swish": (
        ["a = Add x three", "c = Clip a zero six", "m = Mul x c", "y = Div m six"],
        IMAGE * np.clip(IMAGE + 3, 0, 6) / 6,
    ),
    "/swish": (["s = Sigmoid x", "y = Mul s x"], IMAGE / (1 + np.exp(-IMAGE))),
    "/swish(1.702)": (["q = Mul x quick", "s = Sigmoid q", "y = Mul x s"], IMAGE / (1 + np.exp(-1.702 * IMAGE))),
    "/gelu": (
        ["h = Mul x half", "d = Div x root", "e = Erf d", "a = Add e one", "y = Mul h a"],
        IMAGE / 2 * (1 + np.vectorize(math.erf)(IMAGE / 2**0.5)),
    ),
    "/gelu_tanh": (
        ["p = Pow x three", "c = Mul p cubic", "s = Add x c", "g = Mul s gain", "t = Tanh g", "a = Add one t"]
        + ["m = Mul x a", "y = Mul m half"],
        IMAGE / 2 * (1 + np.tanh(NUMBERS["gain"] * (IMAGE + 0.044715 * IMAGE**3))),
    ),
    "layer_norm/f32/20x6/epsilon=0.001": (
        [mean("m = x"), "d = Sub x m", "p = Pow d two", mean("v = p"), "e = Add v eps", "s = Sqrt e", "n = Div d s"]
        + ["g = Mul n row", "y = Add row g"],
        CENTRED / np.sqrt(IMAGE.var(-1, keepdims=True) + 1e-3) * ROW + ROW,
    ),
    "has_residual=true/relu": (
        ["c = Conv x w", "a = Add c b", "s = Add x a", "y = Relu s"],
        np.maximum(CONVOLVED + B + IMAGE, 0),
    ),
}


@pytest.mark.parametrize("ending", STEPS)
def test_steps_become_one_node_that_is_proved(project, ending):
    nodes, expected = STEPS[ending]
    result = run(project, nodes, IMAGE, CONSTANTS, *ON_REFERENCE)
    assert [case.endswith(ending) for case in fused_cases(result)] == [True], fused_cases(result)
    assert [one["status"] for one in result.results if one["kernel"] == "fusion"] == ["pass"]
    assert output(project) == pytest.approx(expected.ravel(), abs=1e-5)


NEAR_MISSES = {
    "another limit": (["a = Add x three", "c = Clip a zero three", "m = Mul x c", "y = Div m six"], "steps"),
    "a limit far out": (["s = Sigmoid x", "c = Min x far", "y = Mul s c"], "steps"),
    "a step that is needed": (["s = Sigmoid x", "m = Mul s x", "y = Add m s"], "steps"),
    "a cube for a square": (
        [mean("m = x"), "d = Sub x m", "p = Pow d three", mean("v = p"), "e = Add v far", "s = Sqrt e", "y = Div d s"],
        "layer_norm",
    ),
    "a vector along the width": (["c = Conv x w", "y = Add c row"], "bias"),
    "a bias after an activation": (["c = Conv x w", "r = Relu c", "y = Add r b"], "bias"),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_what_only_looks_like_such_steps_stays(project, name):
    nodes, rule = NEAR_MISSES[name]
    result = run(project, nodes, IMAGE, CONSTANTS | {"far": f32(1e6)}, "--dry-run")
    assert rule not in [pair["rule"] for pair in result.document["graph"]["fusions"]]


BRANCHES = [
    "c = Conv x w",
    node("p = MaxPool c", kernel_shape=[1, 1]),
    "m = Mul p b",
    node("j = Concat m c", axis=1),
    "y = Conv j wide",
]
WIDE = {"wide": np.concatenate([W, -W], 1)}


def test_layers_go_to_nhwc_with_a_transpose_only_at_each_end(project):
    result = run(project, BRANCHES, IMAGE, CONSTANTS | WIDE, *ON_REFERENCE)
    shapes = [one.get("case_id", "//host").split("/")[2:4] for one in result.document["graph"]["nodes"]]
    assert [pair[0] for pair in shapes] == ["host", "1x5x6x4", "1x5x6x4", "f32", "host", "1x5x6x8", "host"]
    expected = np.einsum("oi,nihw->nohw", W[..., 0, 0], CONVOLVED * B - CONVOLVED)
    assert output(project) == pytest.approx(expected.ravel(), abs=1e-4)


def test_a_users_kernel_decides_the_layout_or_hears_why_it_takes_nothing(project):
    launch = {"op": "conv", "args": ["src", "dst", {"int": "dst.size"}]}
    project.opencl("mine", supports={"dtype": ["f32"], "layout": ["nchw"]}, **launch)
    result = run(project, ["y = Conv x w"], IMAGE, CONSTANTS, "--dry-run", "--kernels", "mine.json")
    assert ("layout=nchw" in fused_cases(result)[0], result.document["graph"]["nodes_after"]) == (True, 1)
    project.opencl("mine", supports={"dtype": ["f16"]}, **launch)
    result = run(project, ["y = Conv x w"], IMAGE, CONSTANTS, "--dry-run", "--kernels", "mine.json")
    assert "mine does not support this dtype" in result.err


def test_a_grouped_transposed_conv_in_one_dimension(project):
    x, w = IMAGE[:, :, 0], RANDOM.normal(size=(4, 3, 2)).astype(f32)
    run(project, [node("y = ConvTranspose x w", group=2, strides=[2])], x, {"w": w}, *ON_REFERENCE)
    expected = np.einsum("giw,gioj->gowj", x.reshape(2, 2, 6), w.reshape(2, 2, 3, 2))
    assert output(project) == pytest.approx(expected.ravel(), abs=1e-5)


def test_an_int8_model_of_qoperators_stays_8_bit(project):
    x, w = RANDOM.integers(-20, 20, (1, 3, 4, 4), i8), RANDOM.integers(-3, 4, (2, 3, 1, 1), i8)
    head, bias = RANDOM.integers(-1, 2, (8, 3), i8), i32([5, -9])
    nodes = [
        "c = QLinearConv x one z w scales zeros one z bias",
        node("a = QLinearAdd c one z c one z two z", domain="com.microsoft"),
        "d = DequantizeLinear a two z",
        node("p = MaxPool d", kernel_shape=[2, 2], strides=[2, 2]),
        "q = QuantizeLinear p two z",
        "f = Flatten q",
        "y = QLinearMatMul f two z head one zero two z",
    ]
    constants = {"one": f32(1), "two": f32(2), "z": i8(-3), "zero": i8(0), "zeros": i8([0, 0]), "scales": f32([1, 2])}
    result = run(project, nodes, x, constants | {"w": w, "bias": bias, "head": head})
    assert result.code == 0, result.out + result.err
    assert ["/qasymm8_signed/" in case for case in kernel_cases(result)] == [True, True, False, True]
    assert kernel_cases(result)[2].startswith("max_pool/s8/")
    assert not {"d", "q"} & {one["name"] for one in result.document["graph"]["nodes"]}
    sums = (np.einsum("nihw,oi->nhwo", x.astype(int) + 3, w[..., 0, 0]) + bias) * [1, 2]
    pooled = np.clip(sums, -125, 130).reshape(2, 2, 2, 2, 2).max(axis=(1, 3)).transpose(2, 0, 1)
    assert output(project) == np.clip(pooled.ravel() @ head - 3, -128, 127).tolist()


def test_dynamic_quantization_multiplies_on_the_device(project):
    x, w = f32([[-1, 0.5, 1.55], [0.25, 0, -0.62]]), i8([[3, -128], [127, 5], [-7, 9]])
    result = run(project, ["q s z = DynamicQuantizeLinear x", "y = MatMulInteger q w z zw"], x, {"w": w, "zw": i8(2)})
    assert (result.code, [case.split("/")[0] for case in kernel_cases(result)]) == (0, ["fully_connected"])
    assert output(project) == (np.rint(x * 100) @ (w.astype(int) - 2)).ravel().tolist()


def test_a_softmax_is_checked_behind_a_mask_of_the_lowest_float(project):
    result = run(project, ["a = Add x m", "y = Softmax a"], f32([1, 5, 1]), {"m": f32([0, np.finfo(f32).min, 0])})
    assert (result.code, output(project)) == (0, pytest.approx([0.5, 0, 0.5])), result.out + result.err


def test_a_softmax_without_a_bound_still_has_its_values(project):
    result = run(project, ["y = Softmax x"], f32([[3e12, 0, 3e12], [np.finfo(f32).min] * 3]), {})
    assert (result.code, output(project)) == (0, pytest.approx([0.5, 0, 0.5] + [1 / 3] * 3)), result.out + result.err


def test_a_mask_that_the_model_computes_leaves_its_output_a_tight_bound(project):
    nodes = ["on = Slice x begin end", "off = Sub one on", "m = Mul off lowest", "a = Add x m", "s = Softmax a"]
    nodes += ["t = Transpose s", "y = MatMul t x"]
    x = np.stack([np.arange(32) % 3 > 0, *RANDOM.normal(size=(15, 32))]).astype(f32)
    result = run(project, nodes, x, {"begin": i64([0]), "end": i64([1]), "one": f32(1), "lowest": np.finfo(f32).min})
    assert result.code == 0, result.out + result.err
    error = result.results[-1]["error"]
    assert 0 < error["max_abs"] < 1e-3 * error["bound_used"]


# The second has no bound on these inputs, so its kernel is also given drawn ones.
@pytest.mark.parametrize("row", [[1, np.finfo(f32).min, 2], [np.finfo(f32).min] * 3])
def test_a_wrong_softmax_fails_on_a_row_with_the_lowest_float(project, row):
    project.opencl("mine", "dst[i] = 1.0f / n;", op="softmax", supports={"dtype": ["f32"], "has_mask": [False]})
    result = run(project, ["y = Softmax x"], f32(row), {}, "--kernels", "mine.json")
    assert (result.code, result.document["graph"]["first_wrong_node"]) == (1, "y"), result.out + result.err
    assert project.fuselab("check", "results-node/config.json").code == 1


def test_an_8_bit_average_pool_between_two_scales_is_one_kernel(project):
    x = RANDOM.integers(0, 256, (1, 3, 4, 4), u8)
    nodes = ["d = DequantizeLinear x s z", "p = GlobalAveragePool d", "y = QuantizeLinear p t z"]
    result = run(project, nodes, x, {"s": f32(0.3), "t": f32(0.2), "z": u8(100)})
    assert [case.split("/")[:2] for case in kernel_cases(result)] == [["depthwise", "qasymm8"]], result.out + result.err
    assert output(project) == pytest.approx((x.mean(axis=(2, 3)).ravel() - 100) * 1.5 + 100, abs=0.75)


def test_drawn_indices_lie_in_their_table(project):
    run(project, ["i = Flatten x", "y = Gather table i"], np.zeros((9, 9), i64), {"table": u8([7, 8, 9])}, "--dry-run")
    project.fuselab("graph", "m.onnx", "--dump", "out", "-o", "results.json")
    assert set(output(project)) == {7, 8, 9}
    result = run(project, ["y = Gather table x"], i64([3]), {"table": u8([7, 8, 9])})
    assert (result.code, "no position 3" in result.err) == (2, True)


UNKNOWN = ["r = Relu x", "s = Selu r", "t = Selu s", "u = Abs t", node("v = Wobble u", gain=3.0), "y = Relu v"]


def test_unknown_operators_are_tallied_and_the_rest_is_checked(project):
    result = run(project, UNKNOWN, ROW, {})
    assert (result.code, len(kernel_cases(result)), "2 of 6 nodes (33.3%)" in result.out) == (3, 2, True)
    assert [word in result.err for word in ("Selu (and 1 more node)", "Wobble", "1 node left out")] == [True] * 3
    assert project.fuselab("graph", "m.onnx", "--emit-config", "cases.json").code == 3
    assert [case["activation"] for case in project.read("cases.json")["cases"]] == ["relu", "abs"]


def test_an_operator_file_and_its_kernel_stand_for_an_unknown_operator(project):
    tensors = {"inputs": {"src": ["n"]}, "outputs": {"dst": ["n"]}, "formula": ["dst[i] = src[i] * gain"]}
    project.write("op.json", {"name": "scale", "axes": ["n"], "fields": {"gain": [2]}} | tensors)
    project.opencl("mine", "dst[i] = src[i] * 3;", op="scale", supports={"dtype": ["f32"], "gain": [3]})
    options = ("--operator", "Wobble=op.json", "--kernels", "mine.json")
    result = run(project, [node("y = Wobble x", gain=3.0)], IMAGE, {}, *options)
    assert (result.code, kernel_cases(result)) == (0, ["scale/f32/120/gain=3"]), result.out + result.err
    assert np.array_equal(np.load(project.folder / "out" / "y.npy").ravel(), 3 * IMAGE.ravel())
    assert project.fuselab("graph", "m.onnx", "--emit-config", "cases.json", *options).code == 0
    assert project.fuselab("check", "cases.json", "--dry-run").code == 0


def test_the_summary_of_a_long_model_fits_a_terminal(project):
    names = ["x", *(f"/a/name/as/long/as/exporters/make/them/{'.' * 60}/{number}" for number in range(80)), "y"]
    nodes = [f"{after} = Add {before} {before}" for before, after in zip(names, names[1:], strict=False)]
    result = run(project, nodes, ROW * f32(1e-20), {})
    lines = [line.partition(" left out: ")[0] for line in result.out.splitlines()]
    assert (result.code, len(lines) <= 24, max(map(len, lines)) <= 100) == (0, True, True), result.out
    assert "End to end: 1 output off by at most 0," in result.out


def test_a_model_is_tuned_to_a_table_with_most_trials_for_its_costliest_case(project):
    nodes = ["a = Relu x", "b = Relu a", "s = Slice b start end", "y = Relu s"]
    run(project, nodes, np.ones(1 << 20, f32), {"start": i64([0]), "end": i64([4])}, "--dry-run")
    result = project.fuselab("tune", "m.onnx", "--max-evals", 6, "-o", "results.json")
    assert (result.code, "tuned and" in result.out.splitlines()[-1]) == (0, True), result.out + result.err
    trials = {one["case_id"]: one["tuning"]["evaluated"] for one in result.results if "tuning" in one}
    assert trials == {"activation/f32/1048576/relu": 6, "activation/f32/4/relu": 4}
    table = project.read("results.table.json")
    validate(table, "table")
    assert table["models"]["m"]["b"] == "activation/f32/1048576/relu"
    assert {entry["case_id"] for entry in table["entries"]} == set(table["models"]["m"].values())
    project.fuselab("tune", "m.onnx", "--max-evals", 1, "--shard", "1/1", "-o", "shard.json")
    assert project.fuselab("merge", "shard.json", "-o", "merged.json").code == 0
    for source in ("merged.json", "results.table.json"):
        assert project.fuselab("table", source, "-o", f"of-{source}").code == 0
        assert project.read(f"of-{source}")["models"] == table["models"]
