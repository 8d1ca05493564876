"""Counts the false alarms of `fuselab compare` on this machine, and the real slowdowns that it catches."""

import argparse
import json
import statistics
from pathlib import Path

from common import Json, fuselab, print_table

# A slower kernel has a fifth more work-items, which do the same work and write to scratch memory.
SOURCE = """kernel void work(global const TYPE* src, global TYPE* dst, int whole, int items, global TYPE* scratch) {
  const int at = get_global_id(0);
  if (at >= items) return;
  const TYPE x = at < whole ? src[at] : EXTRA_INPUT[at - whole];
  *(at < whole ? dst + at : scratch + at) = FORMULA(x);
}"""
PLANTED = {
    "arithmetic": ("logistic", 1, 1 << 17, ["TYPE float", "EXTRA_INPUT src", "FORMULA(x) (1 / (1 + exp(-(x))))"]),
    "memory": ("relu", 16, 1 << 20, ["TYPE float16", "EXTRA_INPUT scratch", "FORMULA(x) fmax(x, 0.0f)"]),
}
EXTRA_PERCENT = {"base": 0, "same": 0, "slower": 20}


def write_files(folder: Path, role: str) -> list[Path]:
    cases = []
    for name, (activation, width, size, macros) in PLANTED.items():
        items = f"floor(dst.size / {width} * {100 + EXTRA_PERCENT[role]} / 100)"
        # Every run but the base has an edited source, so a hash does not give the answer away.
        (folder / f"{name}.cl").write_text("\n#define ".join([f"// {role}", *macros]) + "\n" + SOURCE)
        manifest = {
            "name": name,
            "op": "activation",
            "backend": "opencl",
            "source": f"{name}.cl",
            "entry": "work",
            "supports": {"dtype": ["f32"], "activation": [activation]},
            "requires": [f"dst.size % {width} == 0"],
            "parameters": {"local_x": [64]},
            "buffers": {"scratch": "8 * dst.size"},
            "args": ["src", "dst", {"int": f"dst.size / {width}"}, {"int": items}, "scratch"],
            "global": [items],
            "local": ["local_x"],
        }
        (folder / f"{name}.json").write_text(json.dumps(manifest))
        cases.append({"op": "activation", "activation": activation, "shape": [[size * n // 4] for n in (2, 3, 4, 5)]})
    built_in: Json = {
        "shape": [[1, side, side, 32] for side in range(24, 76, 2)],
        "activation": "relu6",
        "parameters": {"vec_size": [4, 16], "local_x": [64]},
    }
    configs = {
        "own.json": {"kernels": [f"{name}.json" for name in PLANTED], "cases": cases},
        "built-in.json": {
            "cases": [built_in | {"op": "activation"}, built_in | {"op": "elementwise", "function": "add"}]
        },
    }
    for name, config in configs.items():
        (folder / name).write_text(json.dumps(config))
    return [folder / name for name in configs]


def measure(folder: Path, pair: int, role: str) -> Path:
    """Runs that the folder already holds are kept."""
    output = folder / f"{pair:02}-{role}.json"
    if not output.exists():
        fuselab("run", *write_files(folder, role), "--device", "opencl", output=output)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs")
    parser.add_argument("--pairs", type=int, default=20)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    runs = [{role: measure(options.folder, pair, role) for role in EXTRA_PERCENT} for pair in range(options.pairs)]
    rows = []
    for role in ("same", "slower"):
        found = [fuselab("compare", run["base"], run[role], "--format", "json", allowed=(0, 1)) for run in runs]
        print(
            f"{role}: {sum(one['regression'] for one in found)} alarms in {len(found)} pairs of {len(found[0]['results'])}"
        )
        for kernel in [*PLANTED, "activation_cl", "elementwise_cl"]:
            own = [[result for result in one["results"] if f"/{kernel}/" in result["id"]] for one in found]
            ratios = [statistics.median(result["measured_ratio"] for result in pair) for pair in own]
            alarms = sum(any(result["verdict"] == "slower" for result in pair) for pair in own)
            spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            rows.append([role, kernel, spread, alarms])
    print_table(["Planted kernels are", "Kernel", "Plain ratio of medians", "Pairs that call it slower"], rows)


if __name__ == "__main__":
    main()
