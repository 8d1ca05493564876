"""Measures the built-in OpenCL kernels on an NVIDIA GPU, beside PyTorch, cuDNN, cuBLAS and CLBlast."""

import argparse
import math
import os
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import gpu_peers
from common import Json, print_table
from layers import NETWORKS, Layer, distinct_layers
from workloads import BYTES, DEPTHWISE_SHAPES, matrix_cases, median, tune_cases, variant

# By filter size: MobileNetV2's with one of ShuffleNetV2's, EfficientNet's, and ConvNeXt's.
DEPTHWISE_LAYERS = {
    3: [*DEPTHWISE_SHAPES, (58, 28, 1)],
    5: [(144, 56, 2), (240, 28, 1), (672, 14, 1), (1152, 7, 1)],
    7: [(96, 56, 1), (192, 28, 1), (384, 14, 1), (768, 7, 1)],
}
ROW_LENGTHS = (128, 768, 4096, 32000)
# The batch, m, k and n: attention in BERT and in ViT, two projections, and a square product.
PRODUCTS = {
    "matmul_transposed": [(12, 128, 64, 128), (96, 197, 64, 197), (1, 128, 3072, 768)],
    "matmul": [(12, 128, 128, 64), (96, 197, 197, 64), (1, 256, 768, 768), (1, 1024, 1024, 1024)],
}


class Measured(NamedTuple):
    layer: Layer
    best: Json
    # PyTorch's time over ours, if it has the layer.
    ratio: float | None

    @property
    def share(self) -> float:
        return float(self.best["timing"]["share_of_copy_rate"])

    @property
    def default_loss(self) -> float:
        return 1 if self.best.get("default") else float(self.best["tuning"]["gain"])


def tuned(options: argparse.Namespace, name: str, cases: list[Json]) -> list[Json]:
    keep = options.keep / f"{name}.json" if options.keep else None
    jobs = max(2, 2 * (os.cpu_count() or 1) // (1 + options.at_once))
    found = tune_cases(cases, "--device", "opencl", "--max-evals", options.max_evals, "--jobs", jobs, keep=keep)
    print(f"{len(found)} of {name} on {found[0]['on']}", file=sys.stderr)
    return found


def winners_of(options: argparse.Namespace, part: str, layers: list[Layer]) -> dict[Layer, Json]:
    """The layers that share their probes are tuned in one run, and the longest runs start first."""
    groups = defaultdict(list)
    for layer in layers:
        groups[f"{part}-{layer.op}-{layer.dtype}-{layer.activation}-{layer.layout}"].append(layer)
    names = sorted(groups, key=lambda name: -len(groups[name]))
    with ThreadPoolExecutor(options.at_once) as pool:
        found = pool.map(lambda name: tuned(options, name, [layer.case() for layer in groups[name]]), names)
        return {
            x: best for name, own in zip(names, found, strict=True) for x, best in zip(groups[name], own, strict=True)
        }


def summary(group: list[Measured]) -> list[object]:
    def mean_and(extreme: Callable[[list[float]], float], values: list[float]) -> str:
        return f"{statistics.geometric_mean(values):.2f}, {extreme(values):.2f}" if values else ""

    ratios = mean_and(min, [one.ratio for one in group if one.ratio])
    shares = mean_and(min, [one.share for one in group])
    return [len(group), ratios, shares, mean_and(max, [one.default_loss for one in group])]


def beside_torch(options: argparse.Namespace, part: str, layers: list[Layer]) -> None:
    """Lists the layers with the widest gap first, and then each operator's geometric mean and worst layer."""
    layers = [layer for layer in layers if options.filter.search(str(layer))]
    rows = [
        Measured(layer, best, (peer := gpu_peers.torch_layer(layer)) and peer / median(best))
        for layer, best in winners_of(options, part, layers).items()
    ]
    rows.sort(key=lambda one: (one.ratio or math.inf, one.share))
    figures = ["Times PyTorch", "Of the copy rate", "The default's time over it"]
    print_table(
        ["Layer", "Variant", "us", *figures],
        (
            [one.layer, variant(one.best), f"{median(one.best) / 1e3:.1f}"]
            + [f"{figure:.2f}" if figure else "" for figure in (one.ratio, one.share, one.default_loss)]
            for one in rows
        ),
    )
    groups = defaultdict(list)
    for one in rows:
        groups[one.layer.family, one.layer.dtype].append(one)
        groups["all", one.layer.dtype].append(one)
    print_table(["Operator", "Type", "Layers", *figures], ([*key, *summary(groups[key])] for key in sorted(groups)))


def networks(options: argparse.Namespace) -> None:
    beside_torch(options, "networks", [replace(layer, n=options.batch) for layer in distinct_layers(list(NETWORKS))])


def depthwise(options: argparse.Namespace) -> None:
    forms = [(dtype, layout) for layout in ("nhwc", "nchw") for dtype in ("f32", "f16")] + [("int8", "nhwc")]
    layers = [
        Layer("depthwise", side, side, channels, 0, kernel, stride, "relu6", dtype, 64, layout)
        for dtype, layout in forms
        for kernel, shapes in DEPTHWISE_LAYERS.items()
        for channels, side, stride in shapes
    ]
    beside_torch(options, "depthwise", layers)


def rows(options: argparse.Namespace) -> None:
    """Softmax and the norms, on 128 MiB."""
    layers = [
        Layer(op, 1, (128 << 20) // BYTES[dtype] // length, length, dtype=dtype)
        for op in ("softmax", "layer_norm", "rms_norm")
        for dtype in ("f32", "f16")
        for length in ROW_LENGTHS
    ]
    beside_torch(options, "rows", layers)


def products(options: argparse.Namespace) -> None:
    beside_torch(options, "products", [Layer(op, *sizes) for op, shapes in PRODUCTS.items() for sizes in shapes])


def matrices(options: argparse.Namespace) -> None:
    cases = matrix_cases()
    found = tuned(options, "matrices", cases)
    clblast = gpu_peers.ClBlast(found[0]["on"])
    rows, ratios = [], []
    for case, best in zip(cases, found, strict=True):
        sizes = math.prod(case["shape"][:-1]), case["shape"][-1], case["out_channels"]
        ratios.append([clblast.gemm(*sizes) / median(best), gpu_peers.cublas(*sizes) / median(best)])
        rows.append([sizes, variant(best), f"{median(best) / 1e3:.1f}", *(f"{ratio:.2f}" for ratio in ratios[-1])])
    rows.append(["Geometric mean", "", "", *(f"{statistics.geometric_mean(c):.2f}" for c in zip(*ratios, strict=True))])
    print_table(["Rows, depth, columns", "Variant", "us", "Times CLBlast", "Times cuBLAS"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (networks, depthwise, rows, products, matrices)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--max-evals", type=int, default=16)
    parser.add_argument("--at-once", type=int, default=1, help="runs; a GPU mostly waits for the reference")
    parser.add_argument("--batch", type=int, default=32, help="of the networks")
    parser.add_argument("--filter", type=re.compile, default="", help="only the layers whose name matches")
    parser.add_argument("--keep", type=Path, help="a folder for the results files")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
