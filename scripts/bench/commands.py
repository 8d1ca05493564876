"""Times every command on a small and a large input, with empty caches."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import FUSELAB, Json, print_table

SIZES = {
    "small": {"side": 9, "channels": 13, "rows": 7, "length": 100, "results": 20},
    "large": {"side": 150, "channels": 88, "rows": 12000, "length": 1000, "results": 50000},
}
EMPTY_TABLE = {"format": "fuselab-table", "version": 1, "entries": []}


def write_inputs(folder: Path, size: dict[str, int]) -> None:
    shape = [2, size["side"], size["side"], size["channels"]]
    window: Json = {"kernel_size": [3, 3], "padding": "same", "activation": "relu"}
    tensors = {"x": shape, "w": [size["channels"], 3, 3, size["channels"]], "d": [3, 3, size["channels"]]}
    nodes = [
        {"op": "conv", "inputs": ["x", "w"], "outputs": ["a"], **window},
        {"op": "depthwise", "inputs": ["a", "d"], "outputs": ["b"], **window},
        {"op": "elementwise", "function": "add", "inputs": ["b", "x"], "outputs": ["y"]},
    ]
    files = {
        "depthwise": {"cases": [{"op": "depthwise", "shape": shape, **window}]},
        "layer_norm": {"cases": [{"op": "layer_norm", "rows": size["rows"], "n": size["length"]}]},
        "model": {"tensors": {name: {"shape": own} for name, own in tensors.items()}, "nodes": nodes, "outputs": ["y"]},
        "defaults": EMPTY_TABLE,
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def write_many_results(folder: Path, count: int) -> None:
    """Copies the last run's one result to cases of other lengths, in one file and in two shards."""
    run = json.loads((folder / "last.json").read_text())
    (one,) = run["results"]
    results = []
    for length in range(1, count + 1):
        case_id = f"layer_norm/f32/{one['case']['rows']}x{length}"
        names = {"case_id": case_id, "id": one["id"].replace(one["case_id"], case_id)}
        results.append(one | names | {"case": one["case"] | {"n": length}})
    (folder / "many.json").write_text(json.dumps(run | {"results": results}))
    for index in (1, 2):
        shard = run | {
            "run": run["run"] | {"shard": {"index": index, "count": 2, "work": "", "duties": []}},
            "results": results[index - 1 :: 2],
        }
        (folder / f"shard{index}.json").write_text(json.dumps(shard))


def timed_commands(size: dict[str, int], device: str) -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def timed(command: str, *more: str) -> tuple[str, float]:
            with tempfile.TemporaryDirectory() as cache:
                start = time.monotonic()
                words, environment = [FUSELAB, *command.split(), *more], os.environ | {"XDG_CACHE_HOME": cache}
                done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
                if done.returncode != 0:
                    raise SystemExit(f"{command} gave exit {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}")
                return command, time.monotonic() - start

        write_inputs(folder, size)
        yield from map(timed, ("devices", "list", "init --op conv --backend opencl mine"))
        on_device = ("--device", device, "-o", "last.json")
        yield timed("graph model.json", *on_device)
        for config in ("depthwise.json", "layer_norm.json"):
            yield timed(f"tune {config} --max-evals 6", *on_device)
            for command in ("check", "run"):
                yield timed(f"{command} {config}", "--table", "defaults.json", *on_device)
        write_many_results(folder, size["results"])
        yield timed("merge shard1.json shard2.json", "-o", "merged.json")
        yield timed("table many.json", "-o", "table.json")
        yield timed("compare many.json many.json")
        yield timed("report many.json", "-o", "report.html")
        yield timed("export many.json --format csv", "-o", "many.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl")
    options = parser.parse_args()
    both = zip(*(timed_commands(size, options.device) for size in SIZES.values()), strict=True)
    rows = ([f"`{command}`", f"{small:.2f}", f"{large:.2f}"] for (command, small), (_, large) in both)
    print_table(["Command", "Seconds, small", "Seconds, large"], rows)


if __name__ == "__main__":
    main()
