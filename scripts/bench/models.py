"""Runs MobileNetV2 and ResNet-18 beside ONNX Runtime. Needs torch, torchvision, onnx and onnxruntime."""

import argparse
import json
import time
from pathlib import Path

import numpy
import onnx
import onnxruntime
import torch
import torchvision
from common import Json, fuselab, print_table

WRONG_ADD = """#include "activation_cl.h"
kernel void add(global const float* lhs, global const float* rhs, global float* dst, int n) {
  const int i = get_global_id(0);
  if (i < n) dst[i] = ACTIVATE(float, (lhs[i] + rhs[i < 30000 ? i : i - 1]));
}"""


def export(folder: Path, name: str, folded: bool) -> Path:
    """Random weights, with batch norms that have seen data, so that every layer's values matter."""
    file = folder / f"{name}{'' if folded else '_bn'}.onnx"
    if file.exists():
        return file
    torch.manual_seed(1)
    model = torchvision.models.get_model(name)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.uniform_(layer.bias, -0.5, 0.5)
    images = torch.randn(4, 3, 224, 224)
    with torch.no_grad():
        model(images)
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(model.eval(), (images[:1],), str(file), do_constant_folding=folded, dynamo=False, **names)
    return file


def run(model: Path, *options: object, allowed: tuple[int, ...] = (0,)) -> tuple[Json, float, float]:
    """The results, the seconds, and the largest difference from ONNX Runtime over its largest output."""
    x = numpy.random.default_rng(1).normal(size=(1, 3, 224, 224)).astype(numpy.float32)
    numpy.save(model.parent / "x.npy", x)
    files = ["--inputs", f"x={model.parent / 'x.npy'}", "--dump", model.parent]
    start = time.monotonic()
    results = fuselab("graph", model, *files, *options, allowed=allowed)
    seconds = time.monotonic() - start
    (theirs,) = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, {"x": x})
    return results, seconds, float(abs(numpy.load(model.parent / "y.npy") - theirs).max() / abs(theirs).max())


def measure(model: Path, device: str, tuning_seconds: float) -> list[object]:
    results, seconds, difference = run(model, "--device", device)
    graph = results["graph"]
    activations = {node.name for node in onnx.load(model).graph.node if node.op_type in ("Relu", "Clip")}
    fused = activations & {name for node in graph["nodes"] for name in node["of"][1:]}
    total = graph["total"]
    tuned = ""
    if tuning_seconds:
        config, found = model.with_suffix(".config.json"), model.with_suffix(".tuned.json")
        table = model.with_suffix(".table.json")
        fuselab("graph", model, "--emit-config", config)
        fuselab("tune", config, "--device", device, "--budget", tuning_seconds, output=found)
        fuselab("table", found, output=table)
        tuned = f"{total['cost'] / run(model, '--device', device, '--table', table)[0]['graph']['total']['cost']:.2f}"
    counts = [f"{graph['nodes_before']} to {graph['nodes_after']}", f"{len(fused)} of {len(activations)}"]
    gains = [f"{total['cost'] / 1e6:.2f} ms", f"{total['unfused_cost'] / total['cost']:.2f}", tuned]
    return [model.stem, results["devices"][0]["name"], *counts, f"{difference:.1e}", *gains, f"{seconds:.0f} s"]


def plant_fault(model: Path, device: str) -> None:
    (model.parent / "wrong_add.cl").write_text(WRONG_ADD)
    manifest = model.parent / "wrong_add.json"
    about = {"name": "wrong_add", "op": "elementwise", "backend": "opencl", "source": "wrong_add.cl", "entry": "add"}
    launch = {"args": ["lhs", "rhs", "dst", {"int": "dst.size"}], "global": ["dst.size"]}
    manifest.write_text(json.dumps(about | launch | {"supports": {"dtype": ["f32"], "function": ["add"]}}))
    results, _, wrong = run(model, "--device", device, "--kernels", manifest, allowed=(1,))
    _, _, restored = run(model, "--device", device, "--kernels", manifest, "--fallback", "Add")
    print(
        f"A wrong add: named {results['graph']['first_wrong_node']}, off by {wrong:.1e}; with --fallback {restored:.1e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the models")
    parser.add_argument("--tune", type=float, default=0, metavar="SECONDS", help="the budget for each folded model")
    parser.add_argument("--device", default="opencl")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    heading = [
        "Model",
        "Device",
        "Nodes",
        "Activations fused",
        "Off by",
        "Time",
        "Gain, fusing",
        "Gain, tuning",
        "Check",
    ]
    models = [(name, folded) for name in ("mobilenet_v2", "resnet18") for folded in (True, False)]
    rows = (measure(export(options.folder, *model), options.device, options.tune * model[1]) for model in models)
    print_table(heading, rows)
    plant_fault(export(options.folder, "resnet18", True), options.device)


if __name__ == "__main__":
    main()
