"""What ONNX's node tests leave out: integers at their limits, quantized values, and old opsets."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import ON_REFERENCE

f16, f32, f64 = np.float16, np.float32, np.float64
i8, i16, i32, i64, u8, u16, u32, u64 = (getattr(np, sign + f"int{n}") for sign in ("", "u") for n in (8, 16, 32, 64))
MOST = 2**63 - 1
SCALING = {"s": f32(1), "z": u8(10)}
TEN = np.arange(10, dtype=f32).reshape(1, 1, 1, 10)
SQUARE = f32([[[[1, 2], [4, 3]]]])


def onnx_type(dtype):
    return numpy_helper.from_array(np.zeros(1, dtype)).data_type


def node(text, **attributes):
    """For example, "y = Add x c"."""
    outputs, call = text.split(" = ")
    operator, *inputs = call.split()
    return helper.make_node(operator, inputs, outputs.split(), **attributes)


def cast(text, dtype):
    return node(text.replace("=", "= Cast"), to=onnx_type(dtype))


def run(project, nodes, x, constants, *options, opset=14):
    graph = helper.make_graph(
        [node(one) if isinstance(one, str) else one for one in nodes],
        "model",
        [helper.make_tensor_value_info("x", onnx_type(x.dtype), x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.UNDEFINED, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), str(project.folder / "m.onnx"))
    np.save(project.folder / "x.npy", x)
    return project.fuselab("graph", "m.onnx", "--inputs", "x=x.npy", "-o", "results.json", "--dump", "out", *options)


def output(project):
    return np.load(project.folder / "out" / "y.npy").ravel().tolist()


def kernel_cases(result):
    return [one["case_id"] for one in result.document["graph"]["nodes"] if "variant" in one]


ON_DEVICE = {
    "uint8 wraps": (["y = Add x c"], u8([200, 100, 255]), {"c": u8([100, 100, 1])}, [44, 200, 0]),
    "quantized values are plain integers": (
        ["q = QuantizeLinear x s z", "r = Add q q", "y = DequantizeLinear r s z"],
        f32([1, 2, 3]),
        SCALING,
        [12, 14, 16],
    ),
    "int32 wraps": (["y = Abs x"], i32([-(2**31), -5, 7]), {}, [-(2**31), 5, 7]),
    "a quotient is truncated": (["y = Div x c"], i64([-7, 7, 2**31 - 1]), {"c": i64([2, -2, 1])}, [-3, -3, 2**31 - 1]),
}


@pytest.mark.parametrize("name", ON_DEVICE)
def test_integer_kernels_give_onnxs_values(project, name):
    *model, expected = ON_DEVICE[name]
    result = run(project, *model)
    assert (result.code, output(project), len(kernel_cases(result))) == (0, expected, 1), result.out + result.err


RIGHT = {
    "a running sum": (["y = CumSum x axis"], i64([[1, 0, 1], [2, 3, 4]]), {"axis": i32(1)}, [1, 1, 2, 2, 5, 9]),
    "a running sum of what follows": (
        [node("y = CumSum x axis", exclusive=1, reverse=1)],
        f32([[1, 2], [3, 4], [5, 6]]),
        {"axis": i32(-2)},
        [8, 10, 5, 6, 0, 0],
    ),
    "int8 wraps": (["y = Mul x x"], i8([16, -12]), {}, [0, -112]),
    "int16 wraps": (["y = Sub x c"], i16([-32768, 5]), {"c": i16(1)}, [32767, 4]),
    "uint8 divides": (["y = Div x c"], u8([255, 7]), {"c": u8(2)}, [127, 3]),
    "a negation wraps": (["y = Neg x"], i8([-128, 3]), {}, [-128, -3]),
    "an integer power": (["y = Pow x c"], i32([3, -2, 2]), {"c": i64([19, 3, -1])}, [3**19, -8, 0]),
    "a narrowing cast wraps": ([cast("y = x", i8)], i32([200, -129, 256]), {}, [-56, 127, 0]),
    "so does one to unsigned": ([cast("y = x", u16)], i8([-1, 5]), {}, [65535, 5]),
    "a float is truncated": ([cast("y = x", i64)], f32([-2.7, 2.7, -0.5]), {}, [-2, 2, 0]),
    "to booleans and back": ([cast("b = x", bool), cast("y = b", f32)], f32([0, 0.25, 256, np.nan]), {}, [0, 1, 1, 1]),
    "a cast of quantized values": (["q = QuantizeLinear x s z", cast("y = q", f32)], f32([1, 300]), SCALING, [11, 255]),
    "a relu of quantized values": (
        ["q = QuantizeLinear x s z", "y = Relu q"],
        f32([1, 30]),
        {"s": f32(1), "z": i8(-10)},
        [0, 20],
    ),
    "a pad of quantized values": (
        ["q = QuantizeLinear x s z", "p = Pad q pads", "y = DequantizeLinear p s z"],
        f32([1]),
        SCALING | {"pads": i64([1, 0])},
        [-10, 1],
    ),
    "values of two scales are joined as they are": (
        ["a = QuantizeLinear x s z", "b = QuantizeLinear x two z", node("y = Concat a b", axis=0)],
        f32([8]),
        SCALING | {"two": f32(2)},
        [18, 14],
    ),
    "another scale on the way back": (
        ["q = QuantizeLinear x s z", "d = DequantizeLinear q two", "r = Relu d", "y = QuantizeLinear r s z"],
        f32([1]),
        SCALING | {"two": f32(2)},
        [32],
    ),
    "unsigned values become signed ones": (
        ["d = DequantizeLinear x s z", "r = Add d d", "y = QuantizeLinear r s signed"],
        u8([0, 250]),
        SCALING | {"signed": i8(5)},
        [-15, 127],
    ),
    "a bias finer than a product's step": (
        ["d = DequantizeLinear x s z", "v = DequantizeLinear w s z", "g = Gemm d v b", "y = QuantizeLinear g fine z"],
        u8([[11]]),
        SCALING | {"w": u8([[11]]), "b": f32([0.25]), "fine": f32(1 / 16)},
        [30],
    ),
    "a constant past 32 bits": ([cast("f = c", f32), "y = Add x f"], f32([0]), {"c": i64(2**40)}, [2**40]),
    "constants past 53 bits": (
        [node("j = Concat a b", axis=0), "g = Gather j first", "d = Sub g b", cast("f = d", f32), "y = Add x f"],
        f32([0]),
        {"a": i64([MOST]), "b": i64([MOST - 3]), "first": i64([0])},
        [3],
    ),
    "constants wrap at 64 bits": (
        ["m = Mul c c", cast("f = m", f32), "y = Add x f"],
        f32([0]),
        {"c": u64(2**64 - 3)},
        [9],
    ),
    "a shape passes 2^31 on the way": (
        ["n = Shape x", "big = Mul n c", "back = Div big c", cast("f = back", f32), "y = Add x f"],
        f32([0, 1, 2]),
        {"c": i64(2**31)},
        [3, 4, 5],
    ),
    "a slice to the end": (
        ["end = Add most step", "r = Slice x one end", "y = Slice r most least zero step"],
        f32([1, 2, 3]),
        {"one": i64([1]), "most": i64([MOST]), "least": i64([-MOST - 1]), "zero": i64([0]), "step": i64([-1])},
        [3, 2],
    ),
    "a limit past 32 bits": (["y = Clip x low high"], i64([-4, 9]), {"low": i64(0), "high": i64(MOST)}, [0, 9]),
    "a divisor past 32 bits": (["y = Div x c"], i64([2**31 - 1]), {"c": i64(2**31)}, [0]),
    "double constants": (
        ["d = Sub a b", cast("f = d", f32), "y = Add x f"],
        f32([0]),
        {"a": f64(1e10 + 1), "b": f64(1e10)},
        [1],
    ),
    "a mean of integers": (["y = ReduceMean x"], np.ones(49, i32), {}, [1]),
    "a first window that hangs over": (
        [node("y = MaxPool x", ceil_mode=1, kernel_shape=[3, 3], strides=[2, 2])],
        SQUARE,
        {},
        [4],
    ),
}
OLD = {
    "Resize rounds up when it shrinks": (10, ["y = Resize x s"], TEN, {"s": f32([1, 1, 1, 0.6])}, [0, 2, 4, 5, 7, 9]),
    "a scale is a float": (
        11,
        [node("y = Resize x roi s", coordinate_transformation_mode="asymmetric", nearest_mode="floor")],
        TEN,
        {"roi": f32([]), "s": f32([1, 1, 1, 0.6])},
        [0, 1, 3, 5, 6, 8],
    ),
    "Upsample lists its scales": (
        7,
        [node("y = Upsample x", scales=[1.0, 1.0, 1.0, 2.0])],
        SQUARE,
        {},
        [1, 1, 2, 2, 4, 4, 3, 3],
    ),
    "slopes go by the channel": (6, ["y = PRelu x s"], -np.ones((1, 2, 2), f32), {"s": f32([2, 3])}, [-2, -2, -3, -3]),
}


@pytest.mark.parametrize("name", [*RIGHT, *OLD])
def test_a_model_gives_onnxs_values(project, name):
    opset, *model, expected = OLD[name] if name in OLD else (14, *RIGHT[name])
    result = run(project, *model, *ON_REFERENCE, opset=opset)
    assert result.code in (0, 3), result.out + result.err
    assert output(project) == expected


REFUSED = {
    "int64 tensors in s32, which cannot hold the value 4294967296": (["y = Mul x x"], i64([65536]), {}),
    "cannot hold the value 3000000000": ([cast("y = x", i64)], f32([3e9]), {}),
    "cannot hold the value 4294967295": ([cast("y = x", u32)], i8([-1]), {}),
    "cannot hold the value 9223372036854775807": ([node("y = Concat x c", axis=0)], i64([1]), {"c": i64([MOST])}),
    "cannot hold the value 1099511627776": (["y = Identity c"], i64([1]), {"c": i64(2**40)}),
    "double tensors in f32": ([cast("d = x", f64), cast("y = d", i32)], i32([2**24 + 1]), {}),
    "the div of 5 and 0 is undefined in int32": (["y = Div x c"], i32([5]), {"c": i32(0)}),
    "the cast of -1.5 is undefined in uint8": ([cast("y = x", u8)], f32([-1.5]), {}),
    "cannot combine int32 with int64": (["y = Add x c"], i32([1]), {"c": i64(1)}),
    "cannot hold the value 4294967294": (["y = ReduceSum x"], i32([2**31 - 1] * 2), {}),
    "does not add up": (["y rest = Split x sizes"], f32([1, 2, 3]), {"sizes": i64([1, 5])}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_matched_is_refused(project, cause):
    result = run(project, *REFUSED[cause], *ON_REFERENCE)
    assert (result.code, cause in result.err) == (2, True), result.out + result.err


UNKNOWN_FORMS = {
    "MatMul on int64": (["y = MatMul x x"], i64([[1]]), {}),
    "'linear' on uint8": ([node("y = Resize x r s", mode="linear")], u8([1, 2]), {"r": f32([]), "s": f32([2])}),
    "further output of MaxPool": ([node("p y = MaxPool x", kernel_shape=[2, 2])], SQUARE, {}),
}


@pytest.mark.parametrize("cause", UNKNOWN_FORMS)
def test_an_unknown_form_is_left_unchecked(project, cause):
    result = run(project, *UNKNOWN_FORMS[cause], "--dry-run")
    assert (result.code, cause in result.err) == (3, True), result.out + result.err


def test_int8_values_reach_their_kernel_through_a_transpose_and_a_pad(project):
    random = np.random.default_rng(1)
    x, w = random.integers(-20, 20, (1, 4, 4, 3), i8), random.integers(-3, 4, (2, 3, 1, 1), i8)
    nodes = [
        node("t = Transpose x", perm=[0, 3, 1, 2]),
        "a = DequantizeLinear t s z",
        "q = QuantizeLinear a s z",
        "p = Pad q pads z",
        "d = DequantizeLinear p s z",
        "v = DequantizeLinear w one",
        "c = Conv d v",
        "y = QuantizeLinear c s z",
    ]
    constants = {"s": f32(0.5), "z": i8(-3), "w": w, "one": f32(1), "pads": i64([0, 0, 1, 0, 0, 0, 0, 0])}
    result = run(project, nodes, x, constants)
    assert result.code == 0, result.out + result.err
    assert [case.split("/")[:2] for case in kernel_cases(result)] == [["conv", "qasymm8_signed"]]
    assert [fusion["rule"] for fusion in result.document["graph"]["fusions"]] == ["pad"]
    sums = np.einsum("nhwi,oi->nohw", x.astype(int) + 3, w[..., 0, 0])
    assert output(project) == np.clip(np.pad(sums, [(0, 0), (0, 0), (1, 0), (0, 0)]) - 3, -128, 127).ravel().tolist()
