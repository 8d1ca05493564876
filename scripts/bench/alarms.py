"""Counts the false alarms of `fuselab compare` against a history, and the real slowdowns that it catches.

`make` fills a folder with runs, and `judge` needs only that folder.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import Json, fuselab, print_table

# A relu that also runs a chain of `work` sixteenths of a step, which the compiler cannot drop.
SOURCE = """kernel void planted(global const float* src, global float* dst, int size, int work, float never) {
  const int at = get_global_id(0);
  if (at >= size) return;
  float chain = at;
  for (int step = at % 16; step < work; step += 16) chain = chain * 0.5f + 1;
  dst[at] = chain == never ? 0 : fmax(src[at], 0.0f);
}"""
SIZES = [4096 + 16 * step for step in range(8)]
NANOSECONDS = 30_000
SLOWDOWN = 1.2
FIRST_RUNS = 8
# The rule may be fitted to the first part. Only the second is reported.
ROUNDS = {"fit": 14, "report": 20}
ROLES = ["same", "same", "slower"]
CONTROLS: Json = {
    "shape": [[1, side, side, 32] for side in range(8, 56, 6)],
    "activation": "relu6",
    "parameters": {"vec_size": [4], "local_x": [64]},
}


def write_config(folder: Path, work: object, sizes: list[int]) -> Path:
    (folder / "planted.cl").write_text(SOURCE)
    manifest = {
        "name": "planted",
        "op": "activation",
        "backend": "opencl",
        "source": "planted.cl",
        "entry": "planted",
        "supports": {"dtype": ["f32"], "activation": ["relu"]},
        "requires": ["dst.size < 8192"],
        "parameters": {"local_x": [64]},
        "args": ["src", "dst", {"int": "dst.size"}, {"int": work}, {"float": -1}],
        "global": ["dst.size"],
        "local": ["local_x"],
    }
    (folder / "planted.json").write_text(json.dumps(manifest))
    cases = [{"op": "activation", "activation": "relu", "shape": [[size] for size in sizes]}]
    (folder / "own.json").write_text(json.dumps({"kernels": ["planted.json"], "cases": cases}))
    return folder / "own.json"


def calibrate(folder: Path, options: list[str]) -> dict[str, int]:
    """The work for each role, from a line through the times of 31 amounts of it."""
    steps = range(1, 32)

    def line(most: float) -> tuple[float, float]:
        """The times with no work and with the most."""
        config = write_config(folder, f"floor(max(0, dst.size - 4096) * {most / 31})", [4096 + at for at in steps])
        times = [result["timing"]["median"] for result in fuselab("run", config, *options)["results"]]
        slope = statistics.median((late - early) / 15 for early, late in zip(times, times[15:], strict=False))
        fixed = statistics.median(cost - slope * at for at, cost in zip(steps, times, strict=True))
        return fixed, fixed + 31 * slope

    most = 256.0
    fixed, top = line(most)
    # A device's emptiest launch may take longer than is asked for.
    wanted = max(NANOSECONDS, 2 * fixed)
    while top < SLOWDOWN * wanted:
        most *= 4
        fixed, top = line(most)
    times = {"same": wanted, "slower": SLOWDOWN * wanted}
    return {role: round(most * (cost - fixed) / (top - fixed)) for role, cost in times.items()}


def make(folder: Path, device: str, cpus: str | None, seconds: float) -> None:
    end = time.monotonic() + seconds
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        sources = Path(name)
        options = ["--device", device, "--jobs", "4", *(["--cpus", cpus] if cpus else [])]
        work = calibrate(sources, options)
        cases = [CONTROLS | {"op": "activation"}, CONTROLS | {"op": "elementwise", "function": "add"}]
        (sources / "controls.json").write_text(json.dumps({"cases": cases}))
        plan = [("first", "same")] * FIRST_RUNS
        plan += [(part, role) for part, rounds in ROUNDS.items() for role in ROLES * rounds]
        verdicts: dict[str, Json] = {}
        durations = [0.0]
        for number, (part, role) in enumerate(plan):
            # Short of time, the part that is not reported gives way.
            reserved = statistics.median(durations) * len(ROLES) * (ROUNDS["report"] + 2) if part == "fit" else 0
            if (start := time.monotonic()) + reserved > end:
                continue
            output = folder / f"{number:03}-{part}-{role}.json"
            # Each version goes through the gate once. A later run resumes from its verdicts, and takes all times anew.
            if checked := verdicts.get(role):
                output.write_text(json.dumps(checked))
            configs = [write_config(sources, work[role], SIZES), sources / "controls.json"]
            run = verdicts[role] = fuselab("run", *configs, *options, "--resume", output=output)
            for result in run["results"]:
                del result["timing"]
            durations.append(time.monotonic() - start)
    print(f"{len(list(folder.iterdir()))} of {len(plan)} runs on {device}, with the work {work}")


def judge(folder: Path, part: str) -> None:
    """As in CI: each run meets the unchanged runs before it."""
    found: dict[str, list[Json]] = {role: [] for role in ROLES}
    with tempfile.TemporaryDirectory() as history:
        for file in sorted(folder.glob("*.json")):
            _, its_part, role = file.stem.split("-")
            run = json.loads(file.read_text())
            # As if each commit had edited the planted kernel, so that a hash does not give the answer away.
            for result in run["results"]:
                result["source_hash"] += file.stem if result["kernel"] == "planted" else ""
            copy = Path(history) / file.name
            copy.write_text(json.dumps(run))
            if its_part == part:
                found[role].append(fuselab("compare", history, copy, "--format", "json", allowed=(0, 1)))
            if role != "same":
                copy.unlink()
    if not all(found.values()):
        raise SystemExit(f"{folder} has no whole round of the part '{part}'")
    rows = []
    for role, runs in found.items():
        for planted in (True, False):
            own = [[one for one in run["results"] if ("/planted/" in one["id"]) == planted] for run in runs]
            times = [one["new"] / 1000 for run in own for one in run]
            ratios = [statistics.median(one["measured_ratio"] for one in run) for run in own]
            verdicts = Counter(one["verdict"] for run in own for one in run)
            rows.append(
                [
                    role,
                    "planted" if planted else "unchanged",
                    f"{statistics.median(times):.0f} us",
                    f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
                    f"{sum(any(one['verdict'] == 'slower' for one in run) for run in own)} of {len(runs)}",
                    ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
                ]
            )
    print_table(["The planted kernel is", "Kernels", "Time", "Plain ratio", "Runs with an alarm", "Verdicts"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["make", "judge"])
    parser.add_argument("folder", type=Path, help="of the runs")
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--cpus", help="as for fuselab; waking many threads can take longer than the kernel should")
    parser.add_argument("--seconds", type=float, default=3600, help="the most that `make` may take")
    parser.add_argument("--part", choices=list(ROUNDS), default="report", help="the runs to judge")
    options = parser.parse_args()
    if options.step == "make":
        make(options.folder, options.device, options.cpus, options.seconds)
    else:
        judge(options.folder, options.part)


if __name__ == "__main__":
    main()
