"""The operator files of softmax, the norms, glu and rope agree with ONNX's node tests, and with NumPy.

ONNX_NODE_TESTS can name a newer release's tests, which also have RMSNormalization, SwiGLU and GeGLU.
"""

import numpy as np
from onnx import helper, numpy_helper
from onnx_cases import NODE_TESTS, NodeTest
from reference_values import assert_reference_gives
from scipy import special


def rows_example(op, dst, fields, **inputs):
    return {"op": op, "rows": dst.shape[0], "n": dst.shape[1]} | fields, inputs, dst


def onnx_example(test):
    (node,) = test.nodes
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    first, *others = map(numpy_helper.to_array, test.inputs.values())
    dst = numpy_helper.to_array(test.outputs[node.output[0]])
    axis = attributes.get("axis", -1)
    if node.op_type == "Softmax":
        src, dst = (np.moveaxis(array, axis, -1).reshape(-1, first.shape[axis]) for array in (first, dst))
        return rows_example("softmax", dst, {}, src=src)
    src, dst = (array.reshape(-1, np.prod(first.shape[axis:])) for array in (first, dst))
    if node.op_type.endswith("GLU"):
        swish = {"type": "swish", "a": attributes.get("alpha", 1)}
        gelu = "gelu_tanh" if attributes.get("approximate") == b"tanh" else "gelu"
        fields = {"activation": swish if node.op_type == "SwiGLU" else gelu}
        return rows_example("glu", dst, fields, gate=src, up=others[0].reshape(src.shape))
    op = "layer_norm" if node.op_type == "LayerNormalization" else "rms_norm"
    constants = {name: array.ravel() for name, array in zip(("gamma", "beta"), others)}
    return rows_example(op, dst, {"epsilon": attributes.get("epsilon", 1e-5)}, src=src, **constants)


def test_they_agree_with_onnx(project):
    prefixes = ("test_softmax_", "test_layer_normalization_", "test_rms_normalization_", "test_swiglu", "test_geglu")
    folders = [one for one in NODE_TESTS.iterdir() if one.name.startswith(prefixes) and "expanded" not in one.name]
    tests = [test for test in map(NodeTest, folders) if test.type_names() == {"float"}]
    assert len(tests) >= 26
    assert_reference_gives(project, list(map(onnx_example, tests)))
    print(f"{NODE_TESTS}: {len(tests)} agree")


def rope_example(src, positions, **fields):
    """Each pair is a complex number."""
    tokens, heads, head_size = src.shape
    rotated = fields.get("rotary_dim", head_size)
    elements = np.arange(rotated)
    real, imaginary = elements.reshape(-1, 2).T if fields.get("interleaved") else elements.reshape(2, -1)
    angles = np.outer(positions, fields.get("base", 10000.0) ** (-elements[::2] / rotated))
    turned = (src[..., real] + 1j * src[..., imaginary]) * np.exp(1j * angles)[:, None]
    dst = src.copy()
    dst[..., real], dst[..., imaginary] = turned.real, turned.imag
    case = {"op": "rope", "tokens": tokens, "heads": heads, "head_size": head_size}
    return case | fields, {"src": src, "positions": positions}, dst


def test_they_agree_with_numpy(project):
    random = np.random.default_rng(1)

    def draw(*shape):
        return random.normal(0.5, 1, shape).astype(np.float32).astype(np.float64)

    def rms_norm(x, epsilon):
        return x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + epsilon)

    x, y, gamma, beta = draw(3, 10), draw(3, 10), draw(10), draw(10)
    small = x / 1024
    mask = np.where(np.tri(3, 10, 4), -abs(y), -np.inf)
    standard = (small - small.mean(1, keepdims=True)) / np.sqrt(small.var(1, keepdims=True) + 1e-5)
    masked = special.softmax(0.3 * x + mask, axis=1)
    fused = np.maximum(rms_norm(x + y, 0.5) * gamma, 0)
    positions = np.array([4095, 0, 17])
    examples = [
        rows_example("softmax", masked, {"scale": 0.3, "has_mask": True}, src=x, mask=mask),
        rows_example("rms_norm", rms_norm(x, 0.5) * gamma, {"epsilon": 0.5}, src=x, gamma=gamma),
        rows_example("rms_norm", rms_norm(small, 1e-6), {"has_gamma": False}, src=small),
        rows_example("add_rms_norm", fused, {"epsilon": 0.5, "activation": "relu"}, src=x, residual=y, gamma=gamma),
        rows_example("layer_norm", standard + beta, {"has_gamma": False}, src=small, beta=beta),
        rows_example("layer_norm", standard * gamma, {"has_beta": False}, src=small, gamma=gamma),
        rows_example("glu", x * special.expit(x) * y, {"activation": "swish"}, gate=x, up=y),
        rope_example(draw(3, 2, 16), positions),
        rope_example(draw(3, 2, 16), positions, interleaved=True, base=500.0),
        rope_example(draw(3, 2, 16), positions, rotary_dim=6),
        rope_example(draw(3, 2, 16), positions, rotary_dim=10, interleaved=True),
    ]
    assert_reference_gives(project, examples)
