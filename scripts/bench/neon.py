"""Counts the NEON kernels' instructions under emulation on networks' layers, beside the best of three peers."""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from common import ROOT, Json, fuselab, print_table
from layers import NETWORKS, Layer, distinct_layers
from neon_loops import cycles_per_instruction, main_loop
from neon_peers import LINKED, peer_counts
from workloads import median, tune_cases, variant

WINOGRAD = ROOT / "kernels/conv/conv_winograd_neon.json"
# Every side's tiles of 8, 12, 16, 24 or 32 output channels leave the same remainder without this many.
CHANNEL_STEP = 96
LEAST_SIDE = 14
# Packing is not counted, but the emulator takes about as long over a weight as over this many multiply-adds.
PACKING_WORK = 20


def shrunk(layer: Layer, most_work: float) -> Layer:
    """Halves the image, and then drops output channels, while the layer has more work than that."""
    while layer.work > most_work and layer.h // layer.stride >= 2 * LEAST_SIDE:
        layer = replace(layer, h=layer.h // 2, w=layer.w // 2)
    while max(layer.work, PACKING_WORK * layer.weights) > most_work and layer.out_channels >= 2 * CHANNEL_STEP:
        layer = replace(layer, out_channels=layer.out_channels - CHANNEL_STEP)
    return layer


def input_shapes(layer: Layer) -> dict[str, list[int]]:
    image = [1, layer.h, layer.w, layer.c]
    outputs = layer.out_channels or layer.c
    taps = [layer.kernel] * 2
    rows = [layer.h, layer.w, layer.c]
    return {
        "conv": {"src": image, "weights": [outputs, *taps, layer.c], "bias": [outputs]},
        "depthwise": {"src": image, "weights": [*taps, outputs], "bias": [outputs]},
        "fully_connected": {"src": rows[1:], "weights": [outputs, layer.c], "bias": [outputs]},
        "matmul": {"lhs": rows, "rhs": [layer.h, layer.c, outputs]},
        "matmul_transposed": {"lhs": rows, "rhs": [layer.h, outputs, layer.c]},
        "matmul_q4": {"src": rows[1:], "q": [outputs, layer.c], "scales": [outputs, layer.c // 32]},
        "add": {"lhs": image, "rhs": image},
        "mul": {"lhs": image, "rhs": [1, 1, 1, layer.c]},
    }.get(layer.op, {"src": image})


def describe(layer: Layer, role: str, shape: list[int], file: Path) -> Json:
    """An input of a JSON graph. Constants are small whole numbers, and the other inputs are random."""
    tensor: Json = {"shape": shape, "dtype": {"q": "s8", "scales": "f16"}.get(role, layer.case()["dtype"])}
    if role in ("weights", "bias", "q", "scales"):
        np.save(file, np.random.default_rng(1).integers(-2, 3, shape, np.int8))
        tensor["file"] = file.name
    if layer.dtype != "int8":
        return tensor
    if role == "bias":
        return tensor | {"dtype": "s32"}
    if role == "weights":
        return tensor | {"quantization": {"scales": [0.01, 0.02] * ((layer.out_channels or layer.c) // 2)}}
    return tensor | {"quantization": {"scale": 0.04 if role == "rhs" else 0.05, "zero_point": 3}}


def node_of(layer: Layer) -> Json:
    case = layer.case()
    if layer.op.endswith("_pool"):
        window = replace(layer, op="depthwise").case()
        case = {key: window[key] for key in ("kernel_size", "stride")} | {"padding": [layer.padding] * 4}
    keys = ("op", "activation", "function", "kernel_size", "stride", "padding", "transpose_b", "quantize_src")
    extents = ("m", "n", "k", "blocks") if layer.op.startswith("matmul") else ()
    return {"op": layer.op} | {key: case[key] for key in (*keys, *extents) if key in case}


def own_results(layers: list[Layer], cpu: str, *options: object) -> dict[Layer, Json]:
    """Runs the layers as one graph, which checks each on one set of inputs and leaves the probes out."""
    if not layers:
        return {}
    tensors: Json = {}
    nodes = []
    with tempfile.TemporaryDirectory() as name:
        for number, layer in enumerate(layers):
            inputs = {f"{number}_{role}": (role, shape) for role, shape in input_shapes(layer).items()}
            tensors |= {key: describe(layer, *one, Path(name, f"{key}.npy")) for key, one in inputs.items()}
            if layer.dtype == "int8":
                tensors[str(number)] = {"quantization": {"scale": 0.07, "zero_point": 3}}
            nodes.append(node_of(layer) | {"inputs": list(inputs), "outputs": [str(number)]})
        graph = Path(name, "layers.json")
        graph.write_text(json.dumps({"tensors": tensors, "nodes": nodes, "outputs": [n["outputs"][0] for n in nodes]}))
        run = fuselab("graph", graph, "--device", f"neon:{cpu}", "--jobs", 1, "--timeout", 900, *options)
    return {layers[int(result["node"])]: result for result in run["results"] if "timing" in result}


def best_peers(layers: list[Layer], cpu: str) -> dict[Layer, tuple[int, str]]:
    counts = {peer: peer_counts(peer, cpu, layers) for peer in LINKED}
    found = {layer: [(counts[peer][layer], peer) for peer in LINKED if layer in counts[peer]] for layer in layers}
    return {layer: min(of_layer) for layer, of_layer in found.items() if of_layer}


def print_loops(results: list[Json]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for result in results:
            loop = main_loop(result, Path(name))
            modelled = [cycles_per_instruction(loop, cpu) if loop else "" for cpu in ("cortex-a55", "neoverse-n1")]
            rows.append([result["id"], len(loop), sum("div" in one for one in loop), *modelled])
    print_table(["Variant", "Loop", "Divisions", "Cycles an instruction, A55", "N1"], rows)


def networks(options: argparse.Namespace) -> None:
    every = dict.fromkeys(shrunk(x, options.most_work) for x in distinct_layers(options.network or list(NETWORKS)))
    layers = [layer for layer in every if options.filter.search(str(layer))][:: options.every]
    if not layers:
        raise SystemExit("No layer's name matches --filter.")
    peers = best_peers(layers, options.cpu)
    defaults = own_results(layers, options.cpu, *(["--kernels", *options.kernels] if options.kernels else []))
    ratios = {layer: count / median(defaults[layer]) for layer, (count, _) in peers.items()}
    groups = defaultdict(list)
    rows = []
    for layer in sorted(ratios, key=ratios.__getitem__):
        groups[layer.family, layer.dtype].append(layer)
        own = defaults[layer]
        rows.append([layer, variant(own), f"{median(own):.0f}", *peers[layer], f"{ratios[layer]:.2f}"])
    print_table(["Layer", "Variant", "Its count", "The peer's", "Peer", "Ratio"], rows)
    summary = [
        [
            *group,
            len(members),
            f"{geometric_mean(ratios[x] for x in members):.2f}",
            f"{ratios[members[0]]:.2f}",
            members[0],
        ]
        for group, members in [*sorted(groups.items()), (("all", ""), sorted(ratios, key=ratios.__getitem__))]
    ]
    print_table(["Operator", "Type", "Layers", "Geometric mean", "Worst", "Worst layer"], summary)
    for layer in layers:
        if layer not in peers:
            print(f"No peer ran {layer}.")
    tiled = [x for x in peers if (x.family, x.stride, x.dtype) == ("conv 3x3", 1, "f32")]
    if relaxed := own_results(tiled, options.cpu, "--kernels", WINOGRAD):
        print_table(["Layer", "Ratio with Winograd"], [[x, f"{peers[x][0] / median(relaxed[x]):.2f}"] for x in tiled])
    if options.loops:
        largest = {(variant(defaults[x]), x.family, x.dtype): defaults[x] for x in sorted(layers, key=lambda x: x.work)}
        print_loops(list(largest.values()))


def streaming(options: argparse.Namespace) -> None:
    """Tunes the operators that those networks lack or fuse, and counts for each element."""
    work = [("add", "relu6"), ("activation", "logistic"), ("activation", "tanh")]
    work += [("batch_norm", "relu6"), ("add_mul_add", "relu6")]
    layers = [Layer(op, 56, 56, 32, activation=act, dtype=dtype) for op, act in work for dtype in ("f32", "f16")]
    found = tune_cases([x.case() for x in layers], "--device", f"neon:{options.cpu}", "--strategy", "exhaustive")
    peer = peer_counts("ACL", options.cpu, layers)
    rows = [
        [x, variant(best), f"{median(best) / x.work:.2f}", f"{peer[x] / x.work:.2f}" if x in peer else ""]
        for x, best in zip(layers, found, strict=True)
    ]
    print_table(["Layer", "Variant", "fuselab", "ACL"], rows)
    print_loops(found)


def main() -> None:
    parts = {part.__name__: part for part in (networks, streaming)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="networks")
    parser.add_argument("--cpu", default="neoverse-n1", help="max adds i8mm")
    parser.add_argument("--network", action="append", choices=NETWORKS)
    parser.add_argument("--filter", type=re.compile, default="", help="only the layers whose name matches")
    parser.add_argument("--every", type=int, default=1, help="only one layer in this many")
    parser.add_argument("--most-work", type=float, default=2e6, help="larger layers shrink; inf keeps all whole")
    parser.add_argument("--kernels", nargs="+", help="manifests to count in place of the default kernels")
    parser.add_argument("--loops", action="store_true", help="also model the hot loops with llvm-mca")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
