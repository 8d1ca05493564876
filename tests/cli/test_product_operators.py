"""The operator files of the pools, the products and attention agree with ONNX's node tests, and with NumPy."""

import collections
import shutil

import numpy as np
from conftest import ROOT
from onnx import helper, numpy_helper
from onnx_cases import NODE_TESTS, NodeTest
from reference_values import assert_reference_gives
from scipy import special

ATTENTION = ROOT / "examples" / "attention"


def channels_last(array):
    """From NCHW, or from NCW as an image of one row."""
    return np.moveaxis(array if array.ndim == 4 else array[:, :, None], 1, -1)


def window_case(op, src, dst, kernel, attributes):
    case = {"op": op} | dict(zip("nhwc", src.shape))
    strides, dilations, extras = (
        ([default] * 2 + attributes.get(name, []))[-2:]
        for name, default in (("strides", 1), ("dilations", 1), ("output_padding", 0))
    )
    pads = np.reshape(attributes.get("pads", [0] * 4), (2, -1))
    pads = np.pad(pads, ((0, 0), (2 - pads.shape[1], 0))).T.tolist()
    for axis, (name, start, end) in enumerate((("h", "top", "bottom"), ("w", "left", "right"))):
        inputs, outputs = src.shape[1 + axis], dst.shape[1 + axis]
        before, after = pads[axis]
        # A pool reads this many places beyond its input, and a transposed convolution fills them beyond its output.
        windows, extent = (inputs, outputs) if op == "transposed_conv" else (outputs, inputs)
        beyond = (windows - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1 - extent
        if "auto_pad" in attributes:
            before = (beyond + (attributes["auto_pad"] == b"SAME_LOWER")) // 2
        if "auto_pad" in attributes or attributes.get("ceil_mode"):
            after = beyond - before
        case |= {f"kernel_{name}": kernel[axis], f"stride_{name}": strides[axis]}
        case |= {f"pad_{start}": before, f"pad_{end}": after}
        if op == "transposed_conv":
            extra = -beyond if "output_shape" in attributes else extras[axis]
            case |= {f"dilation_{name}": dilations[axis], f"output_pad_{name}": extra}
    return case


def matmul_example(lhs, rhs, dst, transpose_a, transpose_b):
    lhs, rhs, dst = (array.reshape(-1, *array.shape[-2:]) for array in (lhs, rhs, dst))
    case = {"op": "matmul", "k": lhs.shape[1 if transpose_a else 2]} | dict(zip(("batch", "m", "n"), dst.shape))
    return case | {"transpose_a": transpose_a, "transpose_b": transpose_b}, {"lhs": lhs, "rhs": rhs}, dst


def onnx_example(test):
    (node,) = test.nodes
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    first, *others = map(numpy_helper.to_array, test.inputs.values())
    dst = numpy_helper.to_array(test.outputs[node.output[0]])
    if node.op_type in ("MatMul", "Gemm"):
        # What is left of a Gemm without its factor and its addend is the product.
        product = (dst - attributes.get("beta", 1) * sum(others[1:])) / attributes.get("alpha", 1)
        return matmul_example(first, others[0], product, *(attributes.get(key) == 1 for key in ("transA", "transB")))
    src, dst = channels_last(first), channels_last(dst)
    if node.op_type == "ConvTranspose":
        weights = channels_last(others[0].swapaxes(0, 1))
        case = window_case("transposed_conv", src, dst, weights.shape[1:3], attributes)
        return case | {"out_channels": len(weights), "has_bias": False}, {"src": src, "weights": weights}, dst
    kernel = [1, *attributes.get("kernel_shape", src.shape[1:3])][-2:]
    case = window_case("max_pool" if "Max" in node.op_type else "average_pool", src, dst, kernel, attributes)
    return case | ({"count_include_pad": True} if attributes.get("count_include_pad") else {}), {"src": src}, dst


def is_described(name):
    """The files have two dimensions, no groups, and pools with neither dilation nor a rule for the last window."""
    kinds = ("maxpool", "averagepool", "globalmaxpool", "globalaveragepool", "matmul", "gemm", "convtranspose")
    others = ("3d_", "convtranspose_3d", "group", "pool_2d_dilations", "last_window", "uint8")
    return name.split("_")[1] in kinds and not any(word in name for word in others)


def test_they_agree_with_onnx(project):
    examples = [onnx_example(NodeTest(folder)) for folder in NODE_TESTS.iterdir() if is_described(folder.name)]
    counts = collections.Counter(case["op"] for case, _, _ in examples)
    assert counts >= collections.Counter(max_pool=14, average_pool=14, matmul=14, transposed_conv=9)
    assert_reference_gives(project, examples)
    print(f"{NODE_TESTS}: {dict(counts)} agree")


def draw(*shape):
    return np.random.default_rng(shape).normal(0, 1, shape).astype(np.float16).astype(np.float64)


def q4_example(src, quantize_src):
    q, scales = np.resize(np.arange(-8, 8).repeat(3), (5, 64)), draw(5, 2)
    blocks = src.reshape(-1, 32)
    if quantize_src:
        steps = abs(blocks).max(axis=1, keepdims=True) / 127
        blocks = np.rint(blocks / np.where(steps > 0, steps, 1)) * steps
    dst = blocks.reshape(src.shape) @ (q * scales.repeat(32, axis=1)).T
    case = {"op": "matmul_q4", "m": len(src), "n": 5, "blocks": 2, "quantize_src": quantize_src}
    return case, {"src": src, "q": q, "scales": scales}, dst


def transposed_conv_example():
    """ONNX's tests have one input channel and no bias."""
    src, weights, bias = draw(2, 3, 4, 5), draw(6, 2, 3, 5), draw(6)
    full = np.zeros((2, 8, 12, 6))
    for i, j in np.ndindex(2, 3):
        full[:, 2 * i : 2 * i + 5 : 2, j : j + 10 : 3] += src @ weights[:, i, j].T
    case = {"op": "transposed_conv", "n": 2, "h": 3, "w": 4, "c": 5, "out_channels": 6, "activation": "relu"}
    case |= {"kernel_h": 2, "kernel_w": 3, "stride_h": 2, "stride_w": 3, "dilation_h": 2}
    case |= {"pad_top": 1, "pad_right": 1, "output_pad_h": 1}
    return case, {"src": src, "weights": weights, "bias": bias}, np.maximum(full[:, 1:, :-1] + bias, 0)


def test_they_agree_with_numpy(project):
    lhs, rhs, src = draw(3, 7, 4), draw(3, 5, 7), draw(3, 64)
    src[1, 32:] = 0
    examples = [q4_example(src, False), q4_example(src, True), transposed_conv_example()]
    examples.append(matmul_example(lhs, rhs, np.einsum("ski,sjk->sij", lhs, rhs), True, True))
    assert_reference_gives(project, examples)


def test_the_attention_example_agrees_with_numpy(project):
    q, k, v = draw(2, 6, 3, 8), draw(2, 2, 5, 8), draw(5, 2, 2, 8).swapaxes(0, 2)
    scores = q @ k.repeat(3, axis=1).swapaxes(2, 3) / np.sqrt(8)
    case = {"op": "attention", "batch": 2, "heads": 6, "kv_heads": 2, "queries": 3, "keys": 5, "depth": 8}
    examples = []
    for causal, mask in ((False, 0), (True, np.where(np.tri(3, 5, 2), 0, -np.inf))):
        dst = special.softmax(scores + mask, axis=3) @ v.repeat(3, axis=1)
        examples.append((case | {"causal": causal}, {"q": q, "k": k, "v": v}, dst))
    assert_reference_gives(project, examples, operators=[str(ATTENTION / "attention.json")])


def test_the_attention_kernel_passes_until_its_mask_is_misplaced(project):
    shutil.copytree(ATTENTION, project.folder, dirs_exist_ok=True)
    assert project.fuselab("check", "config.json", "-o", "results.json").verdicts() == ["pass", "pass"]
    # The config's causal case has as many keys as queries, so only a probe can show this.
    project.write("attention.cl", (ATTENTION / "attention.cl").read_text().replace("keys - queries + ", ""))
    assert project.fuselab("check", "config.json", "-o", "results.json").verdicts() == [("fail", "mismatch")] * 2
