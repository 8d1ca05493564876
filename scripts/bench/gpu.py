"""Measures the built-in OpenCL kernels on an NVIDIA GPU, beside PyTorch, cuDNN, cuBLAS and CLBlast."""

import argparse
import math
import statistics
from pathlib import Path

import gpu_peers
from common import Json, print_table
from workloads import DEPTHWISE_SHAPES, depthwise_case, matrix_cases, median, tune_cases, variant


def tuned(options: argparse.Namespace, part: str, cases: list[Json], *more: object) -> list[Json]:
    keep = options.keep / f"{part}.json" if options.keep else None
    found = tune_cases(cases, "--device", "opencl", "--max-evals", options.max_evals, *more, keep=keep)
    print(f"{part} on {found[0]['on']}")
    return found


def depthwise(options: argparse.Namespace) -> None:
    forms = [(dtype, layout) for layout in ("nhwc", "nchw") for dtype in ("f32", "f16")]
    space = {"parameters": {"local_x": [128, 64]}}
    cases = [depthwise_case(64, shape, *form) | space for form in forms for shape in DEPTHWISE_SHAPES]
    found = iter(tuned(options, "depthwise", cases, "--filter", "/depthwise_3x3"))
    rows = []
    for form in forms:
        ratios = []
        for shape in DEPTHWISE_SHAPES:
            best = next(found)
            peer = gpu_peers.depthwise(*shape, *form)
            ratios.append([time / median(best) for time in peer])
            rate = f"{best['timing']['bytes_per_second'] / 1e9:.0f}"
            rows.append([*form, shape, variant(best), rate, *(f"{ratio:.2f}" for ratio in ratios[-1])])
        means = (f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
        rows.append([*form, "Geometric mean", "", "", *means])
    print_table(
        ["Type", "Layout", "Shape", "Variant", "GB/s", "Times the convolution alone", "Times three steps"], rows
    )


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
    parts = {part.__name__: part for part in (depthwise, matrices)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--max-evals", type=int, default=16)
    parser.add_argument("--keep", type=Path, help="a folder for the results files")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
