"""Lists the lines of the built-in kernels that the gate runs in none of their variants.

It checks enough of tests/every_variant.json for each kernel to have each type, activation, function and parameter value.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

from common import FUSELAB, ROOT, Json, fuselab, print_table

CONFIG = ROOT / "tests/every_variant.json"


def chosen_ids(pattern: str) -> list[str]:
    """Each kernel's first comes before any kernel's second."""
    listed = subprocess.run([FUSELAB, "check", "--dry-run", CONFIG], capture_output=True, text=True, check=True).stdout
    parts_by_kernel: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for id in re.findall(r"^\S+/\S+$", listed, re.MULTILINE):
        if re.search(pattern, id):
            kernel = next(part for part in reversed(id.split("/")) if "=" not in part)
            parts_by_kernel[kernel][id] = set(re.split(r"/|,(?=\w+=)", id))
    chosen: list[list[str]] = []
    for parts in parts_by_kernel.values():
        chosen.append([])
        while any(parts.values()):
            best, covered = max(parts.items(), key=lambda entry: len(entry[1]))
            chosen[-1].append(best)
            parts.update({id: own - covered for id, own in parts.items()})
    return [id for ids in zip_longest(*chosen) for id in ids if id]


def device_for(id: str) -> str:
    return "neon:max" if "_i8mm_neon" in id else "neon" if "_neon" in id else "opencl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", metavar="REGEX", default="", help="only variants whose id matches")
    parser.add_argument("--seconds", type=float, default=86400, help="the time limit")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    # Several checks run at once, so PoCL should not start a thread for each processor in each.
    os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", "2")
    closing = time.monotonic() + arguments.seconds
    marks: dict[tuple[Path, int], bool] = defaultdict(bool)
    with tempfile.TemporaryDirectory() as dump, ThreadPoolExecutor(arguments.jobs) as pool:

        def check(id: str) -> Json:
            if time.monotonic() > closing:
                return {"status": "not started"}
            options = ["--filter", f"^{re.escape(id)}$", "--device", device_for(id)]
            options += ["--jobs", "1", "--dump", dump]
            try:
                document = fuselab("check", CONFIG, *options, allowed=(0, 1, 3), seconds=closing - time.monotonic())
            except subprocess.TimeoutExpired:
                print(f"UNFINISHED {id}")
                return {"status": "not finished"}
            return dict(document["results"][0]) if document["results"] else {"status": "skipped"}

        results = list(pool.map(check, chosen_ids(arguments.only)))
        for file in Path(dump).glob("*/lines.info"):
            for path, record in re.findall(r"SF:(.*)\n((?:DA:.*\n)*)", file.read_text()):
                for line, count in re.findall(r"DA:(\d+),(\d+)", record):
                    marks[Path(path).resolve(), int(line)] |= count != "0"

    for result in results:
        if result["status"] not in ("pass", "skipped", "not started", "not finished"):
            print(f"FAILED {result['id']}: {json.dumps(result['fault'])}")
    for (path, line), has_run in sorted(marks.items()):
        if not has_run:
            print(f"{path.parent.name}/{path.name}:{line}: {path.read_text().splitlines()[line - 1].strip()}")
    print()
    outcomes = Counter(
        result["checked"]["arrays"].splitlines()[0] if result["status"] == "pass" else result["status"]
        for result in results
    )
    print_table(["Instrumented build", "Variants"], outcomes.most_common())
    print(f"{sum(marks.values())} of {len(marks)} lines ran.")


if __name__ == "__main__":
    main()
