"""Makes small TFLite models with flatc. As a program, it writes some into a folder, for the fuzzer to start from."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SCHEMA = Path(__file__).resolve().parents[2] / "harness" / "model" / "import" / "tflite.fbs"
SAME = {"stride_h": 1, "stride_w": 1}
HALVING = {"padding": "VALID", "stride_h": 2, "stride_w": 2, "size_h": 2, "size_w": 2}


class Model:
    """Its input is the tensor 0, x, and its output that of its last node, y."""

    def __init__(self, shape, dtype="float32", scaling=None):
        self.tensors, self.nodes, self.codes, self.buffers = [], [], [], [{}]
        self.dtype = dtype
        self.tensor(shape, scaling, name="x")

    def tensor(self, shape, scaling=None, dtype=None, **fields):
        """`scaling` has the scales, the zero point and perhaps the axis."""
        kind = np.dtype(dtype or self.dtype).name.upper()
        self.tensors.append({"shape": list(shape), "type": kind, "name": f"t{len(self.tensors)}", **fields})
        if scaling:
            scales = np.atleast_1d(scaling[0]).tolist()
            stated = {"scales": scales, "zero_points": [scaling[1]] * len(scales), "axis": sum(scaling[2:])}
            self.tensors[-1]["scales"] = stated
        return len(self.tensors) - 1

    def constant(self, values, scaling=None, shape=None, **fields):
        values = np.asarray(values, np.int32 if isinstance(values, list) else None)
        self.buffers.append({"data": list(values.tobytes())})
        return self.tensor(shape or values.shape, scaling, values.dtype, buffer=len(self.buffers) - 1, **fields)

    def node(self, builtin, inputs, shape, scaling=None, dtype=None, custom=None, **options):
        """An input is a tensor's index or a constant. A further keyword names the table of options."""
        inputs = [one if isinstance(one, int) else self.constant(one) for one in inputs]
        self.codes.append({"builtin": "CUSTOM", "custom": builtin} if custom is not None else {"builtin": builtin})
        self.nodes.append({"code": len(self.nodes), "inputs": inputs, "outputs": [self.tensor(shape, scaling, dtype)]})
        for kind, table in options.items():
            self.nodes[-1] |= {"options_type": kind, "options": table}
        if custom:
            self.nodes[-1]["custom_options"] = list(custom)
        return len(self.tensors) - 1

    def write(self, folder, name="model"):
        self.tensors[-1]["name"] = "y"
        graph = {"tensors": self.tensors, "inputs": [0], "outputs": [len(self.tensors) - 1], "nodes": self.nodes}
        source = Path(folder) / f"{name}.json"
        source.write_text(json.dumps({"version": 3, "codes": self.codes, "graphs": [graph], "buffers": self.buffers}))
        subprocess.run(["flatc", "--binary", "-o", folder, SCHEMA, source], check=True)
        source.unlink()
        return source.with_suffix(".tflite")


def flexible_map(**options):
    """The options of a custom operator, in FlexBuffers."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "options.json"
        source.write_text(json.dumps(options))
        subprocess.run(["flatc", "--binary", "--flexbuffers", "-o", folder, source], check=True)
        return source.with_suffix(".bin").read_bytes()


def windows(x):
    """The 3x3 window around each pixel."""
    return np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))


def blocks(x):
    return x.reshape(1, x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1)


def float_block():
    """A residual block with f16 weights and a head, and a function that computes it."""
    random = np.random.default_rng(1)
    taps = random.normal(size=(1, 3, 3, 4)).astype(np.float16)
    shapes = ((4,), (4, 1, 1, 4), (1, 1, 4), (3, 4))
    bias, w, slopes, head = (random.normal(size=shape).astype(np.float32) / 2 for shape in shapes)
    image = (1, 4, 6, 4)
    model = Model(image)
    weights = model.node("DEQUANTIZE", [taps], taps.shape)
    t = model.node("DEPTHWISE_CONV_2D", [0, weights, bias], image, Depthwise=SAME | {"fused": "RELU6"})
    t = model.node("CONV_2D", [t, w, bias], image, Conv=SAME)
    t = model.node("PRELU", [model.node("ADD", [0, t], image, Add={}), slopes], image)
    t = model.node("MAX_POOL_2D", [t], (1, 2, 3, 4), Pool=HALVING)
    t = model.node("FULLY_CONNECTED", [model.node("MEAN", [t, [1, 2]], (1, 4), Reducer={}), head, -1], (1, 3), Dense={})
    model.node("SOFTMAX", [t], (1, 3), Softmax={"value": 0.5})

    def compute(x):
        t = np.clip(np.einsum("nhwcij,ijc->nhwc", windows(x), taps[0]) + bias, 0, 6) @ w[:, 0, 0].T + bias + x
        logits = blocks(np.where(t > 0, t, t * slopes)).max(axis=(2, 4)).mean(axis=(1, 2)) @ head.T
        return np.exp(logits / 2) / np.exp(logits / 2).sum()

    return model, compute


def quantized_block(dtype):
    """A conv, an average pool and a reshape. With int8, the weights have a scale for each channel."""
    random = np.random.default_rng(2)
    middle = 128 if dtype == "uint8" else 0
    scales = np.float32([0.011, 0.02, 0.007] if dtype == "int8" else [0.013])
    w, bias = random.integers(-20, 21, (3, 3, 3, 2)), random.integers(-99, 99, 3, np.int32)
    result = (0.17, middle - 100)
    model = Model((1, 4, 6, 2), dtype, (0.05, middle + 3))
    inputs = [0, model.constant((w + middle).astype(dtype), (scales, middle)), model.constant(bias, (scales / 20, 0))]
    t = model.node("CONV_2D", inputs, (1, 4, 6, 3), result, Conv=SAME | {"fused": "RELU"})
    t = model.node("AVERAGE_POOL_2D", [t], (1, 2, 3, 3), result, Pool=HALVING)
    model.node("RESHAPE", [t, [1, -1]], (1, 18), result)

    def compute(x):
        sums = np.einsum("nhwcij,oijc->nhwo", windows(x.astype(int) - middle - 3), w) + bias
        means = blocks(np.clip(np.rint(sums * 0.05 * scales / 0.17), 0, 227) + result[1]).mean(axis=(2, 4))
        return np.trunc(means + np.copysign(0.5, means)).reshape(1, -1)

    return model, compute


def sparse_product():
    """Weights of 4x4 in blocks of 2x2, two of which are stored."""
    model = Model((1, 4))
    lists = {"starts_type": "Octets", "starts": {"values": [0, 1, 2]}}
    lists |= {"positions_type": "Ints", "positions": {"values": [1, 0]}}
    levels = [{"extent": 2}, {"is_compressed": True} | lists, {"extent": 2}, {"extent": 2}]
    sparsity = {"axes": [0, 1, 2, 3], "blocked_axes": [0, 1], "levels": levels}
    stored = model.constant(np.arange(1, 9, dtype=np.float32), shape=(4, 4), sparsity=sparsity)
    model.node("FULLY_CONNECTED", [0, model.node("DENSIFY", [stored], (4, 4)), -1], (1, 4), Dense={})
    return model, lambda x: x @ np.float32([[0, 0, 1, 2], [0, 0, 3, 4], [5, 6, 0, 0], [7, 8, 0, 0]]).T


X = np.linspace(-3, 4, 24, dtype=np.float32).reshape(1, 2, 3, 4)
FILTER = np.arange(16, dtype=np.float32).reshape(1, 2, 2, 4)
UPSAMPLED = np.einsum("nhwc,oijc->nhiwjo", X, FILTER).reshape(1, 4, 6, 1)
DOUBLING = {"stride_h": 2, "stride_w": 2}
# For each operator: its inputs, of which 0 is X, its options, and its result.
SINGLE_NODES = {
    "PAD": ([0, [[0, 0], [1, 0], [0, 2], [0, 0]]], {}, np.pad(X, [(0, 0), (1, 0), (0, 2), (0, 0)])),
    "CONCATENATION": ([0, 0], {"Concat": {"axis": -2, "fused": "NONE"}}, np.concatenate([X, X], 2)),
    "PACK": ([0, 0], {"Pack": {"first": 2, "second": 3}}, np.stack([X, X], 3)),
    "TRANSPOSE": ([0, [3, 0, 2, 1]], {}, X.transpose(3, 0, 2, 1)),
    "SLICE": ([0, [0, 1, 1, 0], [1, -1, 1, 3]], {}, X[:, 1:, 1:2, :3]),
    "STRIDED_SLICE": (
        [0, [0, -1, 0, 0, 0], [0, 0, 0, 0, 4], [1, 1, -1, 1, 2]],
        {"StridedSlice": {"begin_mask": 4, "end_mask": 4, "shrink_mask": 2, "ellipsis_mask": 1, "new_axis_mask": 8}},
        X[..., -1, ::-1, None, ::2],
    ),
    "GATHER": ([0, [2, 0]], {"Gather": {"first": 2}}, X[:, :, [2, 0]]),
    "TILE": ([0, [1, 2, 1, 2]], {}, np.tile(X, (1, 2, 1, 2))),
    "DEPTH_TO_SPACE": (
        [0],
        {"DepthToSpace": {"value": 2}},
        X.reshape(1, 2, 3, 2, 2).transpose(0, 1, 3, 2, 4).reshape(1, 4, 6, 1),
    ),
    "RESIZE_BILINEAR": (
        [0, [3, 3]],
        {"Bilinear": {"align_corners": True}},
        np.stack([X[:, 0], X.mean(1), X[:, 1]], 1),
    ),
    "RESIZE_NEAREST_NEIGHBOR": ([0, [2, 2]], {"Nearest": {"half_pixel": True}}, X[:, :, [0, 2]]),
    "TRANSPOSE_CONV": ([[1, 4, 6, 1], FILTER, 0], {"TransposedConv": DOUBLING}, UPSAMPLED),
    "Convolution2DTransposeBias": (
        [0, FILTER, np.float32([5])],
        {"custom": np.int32([1, 2, 2]).tobytes()},
        UPSAMPLED + 5,
    ),
    "BATCH_MATMUL": ([0, 0], {"MatMul": {"transposes_left": True}}, X.swapaxes(2, 3) @ X),
    "SUB": ([0, np.float32([1])], {"Sub": {"fused": "RELU_N1_TO_1"}}, np.clip(X - 1, -1, 1)),
    "LEAKY_RELU": ([0], {"LeakyRelu": {"value": 0.25}}, np.maximum(X, X / 4)),
    "LOG_SOFTMAX": ([0], {}, X - np.log(np.exp(X).sum(-1, keepdims=True))),
    "L2_NORMALIZATION": ([0], {}, X / np.linalg.norm(X, axis=-1, keepdims=True)),
    "ADD_N": ([0, 0, X[..., ::-1].copy()], {}, 2 * X + X[..., ::-1]),
    "SELECT": ([X > 1, 0, -X], {}, np.where(X > 1, X, -X)),
    "REVERSE_V2": ([0, [1, 3]], {}, X[:, ::-1, :, ::-1]),
    "GATHER_ND": ([0, [[0, 1, 2], [0, 0, 1]]], {}, X[0, [1, 0], [2, 1]]),
    "EMBEDDING_LOOKUP": ([[0, 0], 0], {}, X[[0, 0]]),
    "TransformLandmarks": (
        [X[0, :1, :, :3].copy(), np.float32([[[0, 2, 0, 5], [3, 0, 0, 7], [0, 0, 1, 0], [0, 0, 0, 1]]])],
        {"custom": b""},
        X[0, :1][..., [1, 0, 2]] * [2, 3, 1] + [5, 7, 0],
    ),
    "REDUCE_MAX": ([0, [2]], {"Reducer": {"value": True}}, X.max(2, keepdims=True)),
}


def single_node(name):
    inputs, options, expected = SINGLE_NODES[name]
    model = Model(X.shape)
    model.node(name, inputs, expected.shape, **options)
    return model


if __name__ == "__main__":
    seeds = [float_block()[0], quantized_block("int8")[0], quantized_block("uint8")[0], sparse_product()[0]]
    for number, seed in enumerate([*seeds, *map(single_node, SINGLE_NODES)]):
        seed.write(sys.argv[1], str(number))
