"""Values of the built-in kernels that the gate's bound alone would leave open."""

import numpy as np
import pytest
from test_graph import node, run_graph, write_graph


def int8(scale, zero_point=0):
    return {"dtype": "qasymm8_signed", "quantization": {"scale": scale, "zero_point": zero_point}}


def constant(values):
    return {"shape": list(values.shape), "values": values.ravel().tolist()}


def run_on(project, device, x, tensors, nodes):
    np.save(project.folder / "x.npy", x)
    tensors["x"] = tensors.get("x", {}) | {"shape": list(x.shape)}
    run = run_graph(project, write_graph(project, tensors, nodes), "--device", device, "--inputs", "x=x.npy")
    assert run.code == 0, run.out + run.err
    return np.load(project.folder / "out/y.npy"), np.load(project.folder / "out/y.expected.npy")


# The last scales have no form in fixed point.
@pytest.mark.parametrize(("function", "left", "right"), [("add", 0.5, 0.5), ("sub", 1.5, 0.25), ("add", 0.5, 16)])
def test_an_8_bit_sum_on_neon_rounds_ties_away_from_zero(project, function, left, right):
    x, other = np.meshgrid(np.arange(-128, 128, dtype=np.int8), np.arange(-5, 6))
    tensors = {"x": int8(left, 3), "other": int8(right, -1) | constant(other), "y": int8(1, 7)}
    actual, _ = run_on(project, "neon", x, tensors, [node("elementwise", "x other", "y", function=function)])
    real = left * (x - 3.0) + right * (other + 1.0) * (1 if function == "add" else -1)
    assert np.array_equal(actual, np.clip(np.trunc(real + np.copysign(0.5, real)) + 7, -128, 127))


@pytest.mark.parametrize("device", ["opencl", "neon"])
def test_requantisation_is_the_fixed_point_value_at_every_shift(project, device):
    random = np.random.default_rng(1)
    # Powers of two give ties, and each bias brings its channel into the output's range.
    scales = np.outer(2.0 ** np.arange(-36, 14), [1, 0.75, 0.6180339]).ravel()
    bias = np.clip(random.integers(-200, 200, scales.size) / 2 / scales, -(2**30), 2**30).astype(int)
    weights = constant(random.integers(-2, 3, (scales.size, 1))) | {"dtype": "qasymm8_signed"}
    tensors = {"x": int8(1), "w": weights | {"quantization": {"scales": scales.tolist()}}, "y": int8(1, -3)}
    tensors["b"] = constant(bias) | {"dtype": "s32"}
    x = np.arange(-128, 128, dtype=np.int8).reshape(-1, 1)
    actual, expected = run_on(project, device, x, tensors, [node("fully_connected", "x w b", "y")])
    assert np.array_equal(actual, expected)
    assert len(np.unique(actual)) > 200, "the outputs must not all saturate"


@pytest.mark.parametrize("device", ["opencl", "neon"])
def test_softmax_of_huge_scaled_logits_picks_the_largest(project, device):
    x = np.random.default_rng(1).uniform(-1e12, 1e12, (8, 37)).astype(np.float32)
    actual, _ = run_on(project, device, x, {}, [node("softmax", "x", "y", beta=1.7)])
    assert np.array_equal(actual, x == x.max(axis=1, keepdims=True))
