"""Whole models: what fuses, what must not, and finding the kernel that goes wrong."""

import shlex
import subprocess

import numpy as np
import onnx
import pytest
from conftest import validate
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import ON_REFERENCE

PIXEL = [1, 1, 1, 1]
ONE = {"shape": PIXEL, "values": [1]}
INT8 = {"dtype": "qasymm8_signed", "quantization": {"scale": 1, "zero_point": 0}}
WRONG_ADD = """#include "activation_cl.h"
kernel void add(global const float* lhs, global const float* rhs, global float* dst, int n) {
  const int i = get_global_id(0);
  if (i < n) dst[i] = ACTIVATE(float, (lhs[i] + (i == n - 1 ? 100 : rhs[i])));
}"""


def node(op, inputs, output, **fields):
    return {"op": op, "inputs": inputs.split(), "outputs": [output], **fields}


def run_graph(project, model, *options):
    return project.fuselab("graph", model, "-o", "results.json", "--dump", "out", *options)


def output(project):
    return np.load(project.folder / "out" / "y.npy")


def write_graph(project, tensors, nodes, outputs=("y",)):
    graph = {"tensors": tensors, "inputs": ["x"], "outputs": list(outputs), "nodes": nodes}
    validate(graph, "graph")
    return project.write("graph.json", graph).name


def write_onnx(project, nodes, constants=(), shape=(1, 4, 6, 6), **saving):
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in dict(constants).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, str(project.folder / "model.onnx"), **saving)
    return "model.onnx"


def write_block(project, **options):
    """A residual block, and a function that computes it in NumPy."""
    random = np.random.default_rng(1)
    w = random.normal(size=(4, 4, 1, 1)).astype(np.float32)
    gamma, beta, mean, variance = random.uniform(0.5, 2, (4, 4)).astype(np.float32)
    constants = {"w": w, "g": gamma, "b": beta, "m": mean, "v": variance, "low": np.float32(0)}
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["c"], "conv"),
        helper.make_node("BatchNormalization", ["c", "g", "b", "m", "v"], ["n"], "norm"),
        helper.make_node("Constant", [], ["high"], value=numpy_helper.from_array(np.float32(6))),
        helper.make_node("Clip", ["n", "low", "high"], ["r"], "clip"),
        helper.make_node("Add", ["r", "x"], ["s"], "skip"),
        helper.make_node("Relu", ["s"], ["t"], "relu"),
        helper.make_node("GlobalAveragePool", ["t"], ["y"], "pool"),
    ]

    def compute(x):
        conv = np.einsum("oi,nihw->nhwo", w[..., 0, 0], x)
        clipped = np.clip((conv - mean) * gamma / np.sqrt(variance + 1e-5) + beta, 0, 6)
        return np.maximum(clipped.transpose(0, 3, 1, 2) + x, 0).mean(axis=(2, 3), keepdims=True)

    return write_onnx(project, nodes, constants, **options), compute


def agrees(project, compute):
    return np.allclose(output(project), compute(np.load(project.folder / "out" / "inputs" / "x.npy")), atol=1e-4)


FAULTS = {
    "a fused logistic is kept": (
        {"x": {"shape": [1, 1]}, "w": {"shape": [1, 1], "values": [1]}},
        [node("FULLY_CONNECTED", "x w", "t"), node("LOGISTIC", "t", "y")],
        (2, 0.8808, 1, None),
    ),
    "RELU6 keeps its bound": ({}, [node("CONV_2D", "x w", "t"), node("RELU6", "t", "y")], (7, 6, 1, None)),
    "so does its fuse code": ({}, [node("ADD", "x x", "y", fuse_code=3)], (3.5, 6, 1, None)),
    "a value has two consumers": (
        {},
        [node("CONV_2D", "x w", "t"), node("RELU", "t", "r"), node("ADD", "r t", "y")],
        (-1, -1, 3, "two consumers"),
    ),
    "a relu lies before a batch norm": (
        {"zero": {"values": [0]}, "one": {"values": [1]}, "two": {"values": [2]}},
        [node("CONV_2D", "x w", "t"), node("RELU", "t", "r"), node("batch_norm", "r zero one one two", "y")],
        (-1, 2, 2, "in between"),
    ),
    "a residual lies before a batch norm": (
        {"zero": {"values": [0]}, "one": {"values": [1]}, "two": {"values": [2]}},
        [node("conv", "x w one x", "t"), node("batch_norm", "t zero one two zero", "y", epsilon=0)],
        (3, 14, 2, "a residual"),
    ),
    "a symmetric scale does not stand for a relu": (
        {"x": {"shape": PIXEL} | INT8, "w": ONE | INT8, "t": INT8},
        [node("CONV_2D", "x w", "t"), node("RELU", "t", "y")],
        (np.int8(-5), 0, 1, None),
    ),
    "the quantization differs": (
        {"x": {"shape": PIXEL} | INT8, "w": ONE | INT8, "t": INT8 | {"quantization": {"scale": 4}}, "y": INT8},
        [node("CONV_2D", "x w", "t"), node("RELU", "t", "y")],
        (np.int8(7), 8, 2, "unequal quantization"),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fusion_keeps_the_value(project, name):
    tensors, nodes, (x, y, nodes_after, refusal) = FAULTS[name]
    tensors = {"x": {"shape": PIXEL}, "w": ONE} | tensors
    np.save(project.folder / "x.npy", np.full(tensors["x"]["shape"], x, getattr(x, "dtype", np.float32)))
    run = run_graph(project, write_graph(project, tensors, nodes), "--inputs", "x=x.npy")
    assert run.code == 0, run.out + run.err
    assert output(project).item() == pytest.approx(y, abs=1e-4)
    graph = run.document["graph"]
    assert (graph["nodes_before"], graph["nodes_after"]) == (len(nodes), nodes_after)
    assert [refusal in pair["reason"] for pair in graph["refused"]] == [True] * bool(refusal)


@pytest.mark.parametrize("sizes", ["2x3x-", "2x3x99999999999999999999"])
def test_a_last_size_that_is_no_size_is_refused(project, sizes):
    model = write_graph(project, {"x": {}}, [node("relu", "x", "y")])
    run = project.fuselab("graph", model, "--dry-run", "--input-shape", f"x={sizes}")
    assert (run.code, f"not '{sizes}'" in run.err) == (2, True)


def test_an_input_may_come_through_a_pipe(project):
    model = write_graph(project, {"x": {}}, [node("relu", "x", "y")])
    np.save(project.folder / "x.npy", np.ones(3, np.float32))
    process = project.start("graph", model, "--dry-run", "--inputs", "x=/dev/stdin", stdin=subprocess.PIPE, text=False)
    _, errors = process.communicate((project.folder / "x.npy").read_bytes())
    assert process.returncode == 0, errors


def test_a_scalar_can_be_flattened(project):
    tensors = {"x": {"shape": [3]}, "y": {"shape": [1, 1]}}
    model = write_graph(project, tensors, [node("mean", "x", "m", axes=[0]), node("flatten", "m", "y")])
    run = project.fuselab("graph", model, "--dry-run")
    assert run.code == 0, run.err


def test_a_graph_output_is_not_fused_away(project):
    nodes = [node("CONV_2D", "x w", "t"), node("RELU", "t", "y")]
    run = run_graph(project, write_graph(project, {"x": {"shape": PIXEL}, "w": ONE}, nodes, "ty"), "--dry-run")
    assert "graph output" in run.document["graph"]["refused"][0]["reason"]


@pytest.mark.parametrize("device", ["opencl", "neon"])
def test_an_onnx_model_agrees_with_numpy(project, device):
    external = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    model, compute = write_block(project, shape=("batch", 4, 6, 6), **external)
    assert "taken as 1" in run_graph(project, model, "--dry-run").out
    run = run_graph(project, model, "--input-shape", "x=2x4x6x6", "--device", device, "--dot", "graph.dot")
    assert run.code == 0, run.out + run.err
    assert agrees(project, compute)
    assert ["skip", "relu"] in [one["of"] for one in run.document["graph"]["nodes"]]
    assert "fused: elementwise" in subprocess.check_output(["dot", "-Tsvg", project.folder / "graph.dot"], text=True)


def test_a_model_goes_to_a_config_to_a_table_and_back(project):
    model, compute = write_block(project)
    assert project.fuselab("graph", model, "--emit-config", "cases.json").code == 0
    validate(project.read("cases.json"), "config")
    assert [case["op"] for case in project.read("cases.json")["cases"]] == ["conv", "elementwise", "average_pool"]
    assert project.fuselab("tune", "cases.json", "--device", "opencl", "--max-evals", 2, "-o", "tuned.json").code == 0
    assert project.fuselab("table", "tuned.json", "-o", "table.json").code == 0
    graph = run_graph(project, model, "--table", "table.json").document["graph"]
    assert [one["table"]["match"] for one in graph["nodes"] if "variant" in one] == ["exact"] * 3
    assert [one["default_cost"] > 0 for one in graph["nodes"] if "variant" in one] == [True] * 3
    assert agrees(project, compute)


def test_a_wrong_kernel_is_named_and_can_be_left_out(project):
    model, compute = write_block(project)
    supports = {"dtype": ["f32"], "function": ["add"]}
    arguments = ["lhs", "rhs", "dst", {"int": "dst.size"}]
    project.kernel("add.cl", WRONG_ADD, op="elementwise", entry="add", supports=supports, args=arguments)
    run = run_graph(project, model, "--kernels", "add.json")
    assert (run.code, run.document["graph"]["first_wrong_node"]) == (1, "skip")
    assert not agrees(project, compute)
    command = next(result for result in run.results if result.get("node") == "skip")["reproduce"]
    assert project.fuselab(*shlex.split(command)[1:], "-o", "results.json").verdicts() == [("fail", "mismatch")]
    assert run_graph(project, model, "--kernels", "add.json", "--fallback", "skip").code == 0
    assert agrees(project, compute)
    project.environment["FUSELAB_FALLBACK"] = "Add"
    assert run_graph(project, model, "--kernels", "add.json").code == 0
    assert agrees(project, compute)


def test_quantize_pairs_are_quantized_tensors(project):
    nodes = []
    for source, result in (("x", "a"), ("sum", "y")):
        nodes.append(helper.make_node("QuantizeLinear", [source, "scale", "zero"], [f"{source}.q"]))
        nodes.append(helper.make_node("DequantizeLinear", [f"{source}.q", "scale", "zero"], [result]))
    nodes.insert(2, helper.make_node("Add", ["a", "a"], ["sum"]))
    run = run_graph(project, write_onnx(project, nodes, {"scale": np.float32(0.25), "zero": np.uint8(128)}))
    assert run.code == 0, run.out + run.err
    assert any(result["case_id"].startswith("elementwise/add/qasymm8/") for result in run.results)
    assert agrees(project, lambda x: np.clip(2 * np.clip(np.rint(x * 4), -128, 127), -128, 127) / 4)


def test_all_missing_shapes_are_asked_for_at_once(project):
    graph = {"tensors": {"a": {}, "b": {}}, "outputs": ["y"], "nodes": [node("ADD", "a b", "y")]}
    run = project.fuselab("graph", project.write("graph.json", graph))
    assert (run.code, run.err.count("--input-shape")) == (2, 2)


def test_a_json_graph_has_the_shipped_operators(project):
    nodes = [node("max_pool", "x", "p", kernel_size=[1, 2], layout="nchw"), node("rms_norm", "p", "n", epsilon=0)]
    model = write_graph(project, {"x": {"shape": [1, 2, 3, 5]}}, [*nodes, node("softmax", "n", "y", axis=1, beta=2)])
    run = run_graph(project, model, *ON_REFERENCE)
    cases = [one["case_id"].split("/")[0] for one in run.document["graph"]["nodes"] if "case_id" in one]
    assert cases == ["max_pool", "rms_norm", "softmax"]

    def compute(x):
        pooled = np.maximum(x[..., 1:], x[..., :-1])
        weights = np.exp(2 * pooled / np.sqrt((pooled**2).mean(-1, keepdims=True)))
        return weights / weights.sum(1, keepdims=True)

    assert agrees(project, compute)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([helper.make_node("Add", ["x", "y"], ["t"]), helper.make_node("Relu", ["t"], ["y"])], "cycle"),
        ([helper.make_node("Add", ["x", "ghost"], ["y"])], "ghost"),
        ([helper.make_node("Relu", ["x"], ["y"], slope=2.0)], "slope"),
    ],
)
def test_a_broken_model_is_refused(project, nodes, cause):
    run = run_graph(project, write_onnx(project, nodes))
    assert (run.code, cause in run.err) == (2, True), run.err


def test_a_truncated_model_is_refused(project):
    file = project.folder / write_block(project)[0]
    file.write_bytes(file.read_bytes()[:200])
    run = run_graph(project, file.name)
    assert (run.code, "model.onnx" in run.err) == (2, True)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_weights_outside_the_models_folder_are_refused(project, way):
    outside = project.folder.parent / "outside.bin"
    outside.write_bytes(bytes(64))
    (project.folder / "link.bin").symlink_to(outside)
    file = project.folder / write_block(project)[0]
    model = onnx.load(str(file))
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    location = {"relative": "../outside.bin", "absolute": str(outside), "link": "link.bin"}[way]
    weights.external_data.add(key="location", value=location)
    file.write_bytes(model.SerializeToString())
    run = run_graph(project, file.name)
    assert (run.code, "folder" in run.err.replace(project.folder.name, "")) == (2, True), run.err
