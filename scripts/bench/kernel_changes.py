"""Times the built-in OpenCL kernels beside those of another checkout, and fails if one has become slower.

Both sets of kernels run in the same `fuselab run`, so they pass the same gate and their samples take turns.
"""

import argparse
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from common import Json, fuselab, print_table
from workloads import BYTES, depthwise_case, streaming_cases, write_config

OTHER = "other_"


class Comparison(NamedTuple):
    """One kernel on one case. Each ratio is this checkout's time over the other's."""

    case: str
    kernel: str
    microseconds: float
    best: float
    worst_variant: float


def irregular_cases(mebibytes: int, dtype: str) -> list[Json]:
    """Cases that leave the streaming kernels' path for dense, aligned tensors."""
    batch = mebibytes // BYTES[dtype]
    common: Json = {"dtype": dtype, "shape": [batch, 128, 128, 64], "activation": "relu6"}
    add = common | {"op": "elementwise", "function": "add"}
    cases = [
        common | {"op": "activation", "strided": True},
        add | {"rhs_shape": [64]},
        add | {"rhs_shape": [batch, 1, 128, 1]},
        common | {"op": "add_mul_add", "shape": [batch, 128, 128, 63]},
    ]
    if dtype == "qasymm8":
        return [*cases, add | {"dtype": "u8"}, add | {"dtype": "s16", "shape": [batch // 2, 128, 128, 64]}]
    planes = common | {"layout": "nchw", "shape": [batch, 5376, 14, 14]}
    weights = {"op": "fold_batch_norm", "dtype": dtype, "shape": [batch * 128, 3, 3, 896]}
    return [
        *cases,
        planes | {"op": "batch_norm"},
        planes | {"op": "yolo", "shape": [batch * 24, 255, 13, 13], "classes": 80, "activation": "logistic"},
        weights,
        weights | {"into": "depthwise", "shape": [1, 3, 3, batch * 128 * 896]},
    ]


def tiled_cases(mebibytes: int, dtype: str) -> list[Json]:
    """The operators with sums, each in one tile."""
    batch = max(mebibytes // 4, 1)
    tiles = {"parameters": {"vec_size": 8, "tile_h": 2, "tile_w": 2, "local_x": 128}}
    cases = [depthwise_case(batch, (144, 56, 1), dtype, layout) | tiles for layout in ("nhwc", "nchw")]
    matrix: Json = {"dtype": dtype, "activation": "relu6", "out_channels": 64}
    matrix["parameters"] = {"vec_size": 4, "tile_rows": 4, "local_x": 8, "local_y": 8}
    cases += [
        matrix | {"op": "conv", "shape": [batch, 28, 28, 32], "kernel_size": [side, side], "padding": "same"}
        for side in (1, 3)
    ]
    return [*cases, matrix | {"op": "fully_connected", "shape": [4, 4096], "out_channels": batch * 128}]


def all_cases(options: argparse.Namespace) -> list[Json]:
    cases = []
    for dtype in options.types.split(","):
        for case in streaming_cases(options.mebibytes, [dtype]) + irregular_cases(options.mebibytes, dtype):
            local_size = 128 if case["op"] == "winograd_output" else 256
            cases.append(case | {"parameters": {"vec_size": options.vec_sizes, "local_x": local_size}})
        cases += tiled_cases(options.mebibytes, dtype)
    return [case for case in cases if re.search(options.filter, f"{case['op']}/{case['dtype']}")]


def renamed_manifests(checkout: Path, folder: Path) -> list[Path]:
    """Copies the other checkout's kernels. They get new names, and find their own shared headers first."""
    kernels = Path(shutil.copytree(checkout / "kernels", folder / "kernels"))
    files = [file for file in sorted(kernels.glob("*/*_cl.json")) if (file.parent / "starter").is_dir()]
    for file in files:
        manifest = json.loads(file.read_text())
        file.write_text(json.dumps(manifest | {"name": OTHER + manifest["name"], "includes": ["../common"]}))
    return files


def compare(results: list[Json]) -> Iterator[Comparison]:
    times: dict[tuple[str, str], dict[str, float]] = {}
    for result in results:
        if "timing" in result:
            # Other work on the device only adds time, so the fastest sample is the steadiest.
            fastest = min(result["timing"]["samples"])
            times.setdefault((result["case_id"], result["kernel"]), {})[str(result["parameters"])] = fastest
    for (case, kernel), ours in times.items():
        if theirs := times.get((case, OTHER + kernel)):
            ratios = [time / theirs[variant] for variant, time in ours.items() if variant in theirs]
            best = min(ours.values())
            yield Comparison(case, kernel, best / 1e3, best / min(theirs.values()), max(ratios))


def measure(options: argparse.Namespace, cases: list[Json], others: list[Path]) -> list[Comparison]:
    """The cases have one operator and type, so they share their probes."""
    op, dtype = cases[0]["op"], cases[0]["dtype"]
    kernels = ["builtin", *(str(file) for file in others if file.parent.name == op)]
    keep = options.keep / f"{op}-{dtype}.json" if options.keep else None
    with tempfile.TemporaryDirectory() as folder:
        # Some of the other checkout's manifests take none of these cases, which gives exit 3.
        config = write_config(Path(folder), cases, kernels)
        run = fuselab("run", config, "--device", options.device, output=keep, allowed=(0, 3))
    comparisons = list(compare(run["results"]))
    if len({comparison.case for comparison in comparisons}) < len(cases):
        raise SystemExit(f"a case of {op}/{dtype} was not timed with both checkouts: {run['run'].get('problems')}")
    return comparisons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the root of the other checkout")
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--mebibytes", type=int, default=64, help="of each streamed tensor; 8 or more")
    parser.add_argument("--types", default="f32,f16,qasymm8")
    parser.add_argument("--vec-sizes", type=int, nargs="+", default=[8, 4, 16], help="of the streaming kernels")
    parser.add_argument("--filter", default="", help="a regular expression for OPERATOR/TYPE")
    parser.add_argument("--at-once", type=int, default=1, help="runs; a GPU mostly waits for the reference")
    parser.add_argument("--threshold", type=float, default=3, help="the loss in percent that fails")
    parser.add_argument("--keep", type=Path, help="a folder for the results files")
    options = parser.parse_args()

    groups: dict[tuple[str, str], list[Json]] = {}
    for case in all_cases(options):
        groups.setdefault((case["op"], case["dtype"]), []).append(case)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.at_once) as pool:
        others = renamed_manifests(options.other, Path(folder))
        measured = pool.map(lambda cases: measure(options, cases, others), groups.values())
        shown, judged = itertools.tee(itertools.chain.from_iterable(measured))
        rows = ([row.case, row.kernel, *(f"{number:.3f}" for number in row[2:])] for row in shown)
        print_table(["Case", "Kernel", "us", "Best variants", "Worst variant"], rows)
        ratios = [row.worst_variant for row in judged]
    if not ratios:
        raise SystemExit("no kernel was compared")
    if slower := sum(ratio > 1 + options.threshold / 100 for ratio in ratios):
        raise SystemExit(f"{slower} of {len(ratios)} rows have a variant that is over {options.threshold}% slower")


if __name__ == "__main__":
    main()
