"""Lists the lines of the built-in kernels that the gate runs in none of their variants.

It takes enough of tests/every_variant.json for each kernel to have each type, activation, function and parameter value.
Each kernel's first variant is checked, and a later one if it compiles a line that is new or has not run yet.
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

from builds import Build, builds_of, compiler_of
from common import ROOT, Json, fuselab, print_table
from mutation import Lines

CONFIG = ROOT / "tests/every_variant.json"
KERNELS = ROOT / "kernels"


def chosen_builds(pattern: str) -> list[Build]:
    """Each kernel's first comes before any kernel's second."""
    builds = {build.id: build for build in builds_of(CONFIG) if re.search(pattern, build.id)}
    parts_by_kernel: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for id, build in builds.items():
        parts_by_kernel[build.kernel][id] = set(re.split(r"/|,(?=\w+=)", id))
    chosen: list[list[Build]] = []
    for parts in parts_by_kernel.values():
        chosen.append([])
        while any(parts.values()):
            best, covered = max(parts.items(), key=lambda entry: len(entry[1]))
            chosen[-1].append(builds[best])
            parts.update({id: own - covered for id, own in parts.items()})
    return [build for row in zip_longest(*chosen) for build in row if build]


def compiled_lines(build: Build) -> Lines | None:
    """None if this machine's compiler lacks one of the kernel's extensions."""
    compiler = compiler_of(build, build.source, build.manifest_in(KERNELS), KERNELS)
    return compiler.compiled_lines(KERNELS) if compiler.instructions() else None


def device_for(id: str) -> str:
    return "neon:max" if "_i8mm_neon" in id else "neon" if "_neon" in id else "opencl"


class Coverage:
    def __init__(self, seconds: float, options: list[str]) -> None:
        self.options = options
        self.closing = time.monotonic() + seconds
        self.kernels: set[str] = set()
        self.compiled: Lines = set()
        # The instrumented builds count fewer lines than the compiler names, since they leave out declarations.
        self.counted: Lines = set()
        self.run: Lines = set()

    def check(self, build: Build) -> Json:
        if time.monotonic() > self.closing:
            return {"status": "not started"}
        lines = compiled_lines(build)
        if lines and build.kernel in self.kernels and lines <= self.compiled - (self.counted - self.run):
            return {"status": "no new line"}
        with tempfile.TemporaryDirectory() as dump:
            options = ["--filter", f"^{re.escape(build.id)}$", "--device", device_for(build.id)]
            options += ["--jobs", "1", "--dump", dump, *self.options]
            try:
                run = fuselab("check", CONFIG, *options, allowed=(0, 1, 3), seconds=self.closing - time.monotonic())
            except subprocess.TimeoutExpired:
                print(f"UNFINISHED {build.id}")
                return {"status": "not finished"}
            for file in Path(dump).glob("*/lines.info"):
                self.read(file)
                self.kernels.add(build.kernel)
                self.compiled |= lines or set()
        return dict(run["results"][0]) if run["results"] else {"status": "skipped"}

    def read(self, tracefile: Path) -> None:
        for path, record in re.findall(r"SF:(.*)\n((?:DA:.*\n)*)", tracefile.read_text()):
            counts = {(Path(path).resolve(), int(line)): n for line, n in re.findall(r"DA:(\d+),(\d+)", record)}
            self.counted |= counts.keys()
            self.run |= {place for place, count in counts.items() if count != "0"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to `fuselab check`.")
    parser.add_argument("--only", metavar="REGEX", default="", help="only variants whose id matches")
    parser.add_argument("--seconds", type=float, default=86400, help="the time limit")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments, options = parser.parse_known_args()
    # Several checks run at once, so PoCL should not start a thread for each processor in each.
    os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", "2")
    coverage = Coverage(arguments.seconds, options)
    builds = chosen_builds(arguments.only)
    if not builds:
        raise SystemExit(f"`fuselab check --dry-run {CONFIG}` lists no variant that matches '{arguments.only}'")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(coverage.check, builds))

    for result in results:
        if "fault" in result and result["status"] != "skipped":
            print(f"FAILED {result['id']}: {json.dumps(result['fault'])}")
    for path, line in sorted(coverage.counted - coverage.run):
        print(f"{path.parent.name}/{path.name}:{line}: {path.read_text().splitlines()[line - 1].strip()}")
    print()
    outcomes = Counter(
        result["checked"]["arrays"].splitlines()[0] if result["status"] == "pass" else result["status"]
        for result in results
    )
    print_table(["Instrumented build", "Variants"], outcomes.most_common())
    if missed := {build.kernel for build in builds} - coverage.kernels:
        print(f"No lines were counted in {', '.join(sorted(missed))}.")
    print(f"{len(coverage.run)} of {len(coverage.counted)} lines ran, in {len(coverage.kernels)} kernels.")


if __name__ == "__main__":
    main()
