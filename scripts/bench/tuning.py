"""Measures fuselab's tuner, beside Kernel Tuner where the two can do the same job."""

import argparse
import contextlib
import gzip
import io
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from common import FUSELAB, HERE, Json, fuselab, print_table, winners
from model_spaces import write_spaces

ELEMENTS = 1 << 20
EVALUATIONS = (50, 100, 200)
SPACES = {
    60: {"unroll": [1, 2, 4], "vec_size": [1, 4, 8, 16], "local_x": [32, 64, 128, 256, 512]},
    1000: {"unroll": list(range(1, 11)), "vec_size": [1, 2, 4, 8, 16], "local_x": list(range(28, 257, 12))},
}


def write_config(folder: Path, parameters: Json, shapes: list[list[int]] | None = None) -> Path:
    case = {"op": "elementwise", "function": "add", "activation": "relu", "shape": shapes or [[ELEMENTS]]}
    config = {"kernels": [str(HERE / "add_relu.json")], "cases": [case | {"parameters": parameters}]}
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "config.json"


def peer_search(cache: Path, content: Json, evaluations: int, seed: int) -> list[float]:
    """The times that Kernel Tuner's best strategy on these spaces meets."""
    import kernel_tuner
    import numpy

    random.seed(seed)
    numpy.random.seed(seed)
    names = content["tune_params_keys"]

    def is_measured(parameters: Json) -> bool:
        return ",".join(str(parameters[name]) for name in names) in content["cache"]

    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        results, _ = kernel_tuner.tune_kernel(
            content["kernel_name"],
            f"__global__ void {content['kernel_name']}() {{}}",
            content["problem_size"],
            [],
            content["tune_params"],
            restrictions=is_measured,
            strategy="adaptive_tabu_greywolf",
            strategy_options={"max_fevals": evaluations},
            cache=str(cache),
            simulation_mode=True,
            quiet=True,
        )
    distinct = {tuple(result[name] for name in names): result.get("time") for result in results}
    return [t if isinstance(t, float) else float("inf") for t in distinct.values()]


def score_space(file: Path, seeds: int, with_peer: bool) -> list[float]:
    """Mean scores at each number of evaluations. A search does not know its limit, so one run gives all."""
    text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    content = json.loads(text)
    best = min(entry["time"] for entry in content["cache"].values() if isinstance(entry.get("time"), float))
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        for entry in content["cache"].values():
            entry.pop("times", None)
        cache = Path(folder) / "cache.json"
        cache.write_text(json.dumps(content, indent=0))
        for seed in range(1, seeds + 1):
            results = fuselab("tune", "--replay", cache, "--max-evals", EVALUATIONS[-1], "--seed", seed)["results"]
            met = [[r["timing"]["median"] / 1e6 if "timing" in r else float("inf") for r in results]]
            met += [peer_search(cache, content, EVALUATIONS[-1], seed)] if with_peer else []
            scores.append([best / min(times[:count]) for times in met for count in EVALUATIONS])
    return [statistics.mean(column) for column in zip(*scores, strict=True)]


def search(options: argparse.Namespace) -> None:
    files = sorted(options.folder.glob("*.json*"))
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(score_space, files, [options.seeds] * len(files), [not options.alone] * len(files)))
    rows.append([statistics.mean(column) for column in zip(*rows, strict=True)])
    names = [file.name.split(".")[0] for file in files] + ["Mean"]
    heading = ["Space", *(f"{tuner}, {count}" for tuner in ("fuselab", "Kernel Tuner") for count in EVALUATIONS)]
    cells = ([name, *(f"{score:.3f}" for score in row)] for name, row in zip(names, rows, strict=True))
    print_table(heading[: len(rows[0]) + 1], cells)


def peer_tune(options: argparse.Namespace) -> None:
    """Kernel Tuner on the whole space, checking each configuration. Prints its seconds, imports aside."""
    import kernel_tuner
    import numpy
    import pyopencl

    platforms = pyopencl.get_platforms()
    platform = next(index for index, one in enumerate(platforms) if one.get_devices()[0].name.strip() == options.name)
    space = SPACES[options.size]
    start = time.monotonic()
    lhs, rhs = numpy.random.default_rng(1).uniform(-8, 8, (2, ELEMENTS)).astype(numpy.float32)
    results, _ = kernel_tuner.tune_kernel(
        "add_relu",
        (HERE / "add_relu.cl").read_text(),
        ELEMENTS,
        [lhs, rhs, numpy.zeros_like(lhs), numpy.int32(ELEMENTS)],
        {"UNROLL": space["unroll"], "VEC_SIZE": space["vec_size"], "block_size_x": space["local_x"]},
        grid_div_x=["block_size_x", "UNROLL", "VEC_SIZE"],
        answer=[None, None, numpy.maximum(lhs + rhs, 0), None],
        lang="OpenCL",
        platform=platform,
        quiet=True,
    )
    print(time.monotonic() - start, sum(isinstance(result.get("time"), float) for result in results))


def throughput(options: argparse.Namespace) -> None:
    rows = []
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            config = write_config(folder, SPACES[options.size])
            start = time.monotonic()
            run = fuselab("tune", config, "--strategy", "exhaustive", "--cache-dir", folder / "ours")
            ours = time.monotonic() - start
            device = run["devices"][0]
            caches = {key: name for key in ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")}
            command = [sys.executable, __file__, "peer", device["name"], "--size", str(options.size)]
            theirs, timed = subprocess.check_output(command, env=os.environ | caches, text=True).split()[-2:]
        counts = f"{sum('timing' in result for result in run['results'])} and {timed}"
        stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in device["seconds"].items())
        rows.append(
            [device["name"], counts, f"{ours:.1f} s: {stages}", f"{float(theirs):.1f} s", f"{float(theirs) / ours:.1f}"]
        )
    print_table(["Device", "Variants timed", "fuselab", "Kernel Tuner", "Ratio"], rows)


def repeatability(options: argparse.Namespace) -> None:
    """Tunes five times with other seeds, then times the winners of each case together."""
    with tempfile.TemporaryDirectory() as name:
        config = options.config or write_config(Path(name), SPACES[1000], [[ELEMENTS], [16 * ELEMENTS]])
        common = [config, "--device", "opencl"]
        chosen: dict[str, list[str]] = {}
        for seed in range(1, 6):
            for winner in winners(fuselab("tune", *common, "--seed", seed, "--max-evals", options.max_evals)):
                chosen.setdefault(winner["case_id"], []).append(winner["id"])
        escaped = {
            "".join(c if c.isalnum() or c in "/=,_" else f"[{c}]" for c in i) for ids in chosen.values() for i in ids
        }
        together = fuselab("run", *common, "--filter", f"^({'|'.join(escaped)})$")
    times = {result["id"]: result["timing"]["median"] for result in together["results"]}
    rows = []
    for case, ids in chosen.items():
        own = [times[i] for i in ids]
        rows.append([case, len(set(ids)), f"{min(own) / 1e3:.2f} us", f"{100 * (max(own) / min(own) - 1):.1f}%"])
    print(together["devices"][0]["name"])
    print_table(["Case", "Distinct winners", "Fastest", "Slowest is behind by"], rows)


def scale(options: argparse.Namespace) -> None:
    """The driver's own processor time and peak memory, its workers aside, on tiny cases."""
    rows = []
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            parameters = {"unroll": [1], "vec_size": [1, 4, 8, 16], "local_x": list(range(1, 26))}
            config = write_config(folder, parameters, [[64 + size] for size in range(count // 100)])
            output = folder / "results.json"
            tune = ["tune", config, "--strategy", "exhaustive", "-o", output]
            for command in (tune, [*tune, "--resume"], ["table", output, "-o", folder / "table.h"]):
                seconds, mebibytes = own_cost(command)
                results = len(json.loads(output.read_text())["results"])
                rows.append(
                    [
                        f"{command[0]}{' --resume' * ('--resume' in command)}",
                        results,
                        f"{seconds:.1f} s",
                        f"{mebibytes} MiB",
                    ]
                )
    print_table(["Command", "Results", "Processor time", "Peak memory"], rows)


def own_cost(arguments: list[Any]) -> tuple[float, int]:
    process = subprocess.Popen([FUSELAB, *map(str, arguments)], stdout=subprocess.DEVNULL)
    proc = Path("/proc") / str(process.pid)
    peak = 0
    # Left a zombie, so that its own times can be read apart from its children's.
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        lines = (proc / "status").read_text().splitlines()
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
        time.sleep(0.005)
    user, system = (proc / "stat").read_text().rsplit(")", 1)[1].split()[11:13]
    if process.wait() != 0:
        raise SystemExit(f"fuselab {arguments[0]} gave exit {process.returncode}")
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"), peak // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("search", help="scores on a folder of Kernel Tuner cache files")
    command.add_argument("folder", type=Path)
    command.add_argument("--seeds", type=int, default=10)
    command.add_argument("--alone", action="store_true", help="without Kernel Tuner")
    command.set_defaults(run=search)
    command = commands.add_parser("spaces", help="writes made-up spaces for search into a folder")
    command.add_argument("folder", type=Path)
    command.set_defaults(run=lambda options: write_spaces(options.folder))
    command = commands.add_parser("throughput", help="one space, checked and timed from cold caches")
    command.add_argument("--size", type=int, choices=SPACES, default=60)
    command.add_argument("--repeats", type=int, default=3)
    command.set_defaults(run=throughput)
    command = commands.add_parser("peer", help="Kernel Tuner's half of throughput")
    command.add_argument("name")
    command.add_argument("--size", type=int, choices=SPACES, default=60)
    command.set_defaults(run=peer_tune)
    command = commands.add_parser("repeatability", help="how far the winners of five runs lie apart")
    command.add_argument("config", nargs="?")
    command.add_argument("--max-evals", type=int, default=200)
    command.set_defaults(run=repeatability)
    commands.add_parser("scale", help="the driver at 10,000 and 100,000 results").set_defaults(run=scale)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
