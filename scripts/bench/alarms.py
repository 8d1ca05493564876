"""Counts the false alarms of `fuselab compare` on this machine, and the real slowdowns that it catches."""

import argparse
import json
import statistics
from collections import Counter
from pathlib import Path

from common import Json, fuselab, print_table

# Its time follows the number of rounds, which the source states.
SOURCE = """kernel void relu(global const float* src, global float* dst, int count) {
  const int at = get_global_id(0);
  if (at >= count) return;
  volatile float value = src[at];
#pragma nounroll
  for (int round = 0; round < %d; ++round) value = fmax(value, 0.0f);
  dst[at] = value;
}"""
ROUNDS = {"base": 20, "same": 20, "slower": 24}
MANIFEST = {
    "name": "planted",
    "op": "activation",
    "backend": "opencl",
    "source": "planted.cl",
    "entry": "relu",
    "supports": {"dtype": ["f32"], "activation": ["relu"]},
    "parameters": {"local_x": [64, 256]},
    "args": ["src", "dst", {"int": "dst.size"}],
    "global": ["dst.size"],
    "local": ["local_x"],
}
BUILT_IN = {
    "shape": [[1, side, side, 32] for side in range(32, 132, 8)],
    "activation": "relu6",
    "parameters": {"vec_size": [4, 16], "local_x": [64, 256]},
}
FILES: dict[str, Json] = {
    "planted.json": MANIFEST,
    "own.json": {"kernels": ["planted.json"], "cases": [{"op": "activation", "activation": "relu", "shape": [[20000], [30000]]}]},
    "built-in.json": {"cases": [BUILT_IN | {"op": "activation"}, BUILT_IN | {"op": "elementwise", "function": "add"}]},
}


def measure(folder: Path, pair: int, role: str) -> Path:
    """Runs that the folder already holds are kept."""
    output = folder / f"{pair:02}-{role}.json"
    if not output.exists():
        # Every run but the base has an edited source, so its hash does not give the answer away.
        (folder / "planted.cl").write_text(f"// {role}\n{SOURCE % ROUNDS[role]}")
        fuselab("run", folder / "built-in.json", folder / "own.json", "--device", "opencl", output=output)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs")
    parser.add_argument("--pairs", type=int, default=20)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, content in FILES.items():
        (options.folder / name).write_text(json.dumps(content))
    runs = [{role: measure(options.folder, pair, role) for role in ROUNDS} for pair in range(options.pairs)]
    rows = []
    for role in ("same", "slower"):
        found = [fuselab("compare", run["base"], run[role], "--format", "json", allowed=(0, 1)) for run in runs]
        results = [result for one in found for result in one["results"]]
        planted = statistics.median(result["measured_ratio"] for result in results if "/planted/" in result["id"])
        caught = sum(any(r["verdict"] == "slower" and "/planted/" in r["id"] for r in one["results"]) for one in found)
        blamed = sum(any(r["verdict"] == "slower" and "/planted/" not in r["id"] for r in one["results"]) for one in found)
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(r["verdict"] for r in results).most_common())
        rows.append([role, f"{planted:.3f}", sum(one["regression"] for one in found), caught, blamed, verdicts])
    print_table(["Planted kernel", "Its median ratio", "Alarms", "For it", "For another", "All verdicts"], rows)


if __name__ == "__main__":
    main()
