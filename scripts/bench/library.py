"""Makes a library of a MobileNetV2 table, runs the C example on it, and compares its times with the table's.

It needs only gcc and g++. For a machine without OpenCL's headers or Google Benchmark, first run it with --collect on
one that has them, and take that folder along.
"""

import argparse
import ctypes.util
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import FUSELAB, ROOT, print_table

EXAMPLE = ROOT / "examples" / "library"


def collect(folder: Path) -> None:
    for name in ("CL", "benchmark"):
        shutil.copytree(Path("/usr/include") / name, folder / name, dirs_exist_ok=True)
    for name in ("OpenCL", "benchmark"):
        found = subprocess.check_output(["g++", f"-print-file-name=lib{name}.so"], text=True).strip()
        for copy in (f"lib{name}.so", str(ctypes.util.find_library(name))):
            shutil.copyfile(found, folder / copy)


def build(library: Path, carried: Path | None, level: str) -> None:
    more = [f"-I{carried}", f"-L{carried}", f"-Wl,-rpath,{carried}"] if carried else []
    flags = [level, "-ffp-contract=off", "-fno-math-errno", "-Iinclude", "-Isrc", "-DTUNED_WITHOUT_NEON", *more]
    own = [file for file in sorted(library.glob("src/*.cpp")) if not file.name.startswith("neon")]
    timing = [library / "tests" / name for name in ("example.cpp", "examples.cpp", "benchmark.cpp")]

    def compile_one(source: Path) -> str:
        start = ["gcc", "-DCL_TARGET_OPENCL_VERSION=120"] if source.suffix == ".c" else ["g++", "-std=c++20"]
        subprocess.run([*start, *flags, "-c", source, "-o", source.name + ".o"], cwd=library, check=True)
        return source.name + ".o"

    for name, sources in (("", own), ("example", [EXAMPLE / "opencl.c"]), ("benchmark", timing)):
        with ThreadPoolExecutor() as pool:
            objects = list(pool.map(compile_one, sources))
        if name:
            libraries = ["-lOpenCL", "-pthread", *(["-lbenchmark"] if name == "benchmark" else [])]
            shared = [source.name + ".o" for source in own]
            subprocess.run(["g++", *objects, *shared, *more, *libraries, "-o", name], cwd=library, check=True)


def report(text: str) -> None:
    rows, ratios, lookups = [], [], []
    measured = json.loads(text)["benchmarks"]
    for run, lookup in zip(measured[::2], measured[1::2], strict=True):
        if run.get("error_occurred"):
            raise SystemExit(f"{run['name']}: {run['error_message']}")
        ratios.append(run["median_ns"] / run["table_ns"])
        lookups.append(lookup["cpu_time"])
        name = run["name"].removeprefix("run/").split("/iterations")[0]
        rows.append(
            [name, f"{run['table_ns']:.0f}", f"{run['median_ns']:.0f}", f"{ratios[-1]:.3f}", f"{lookups[-1]:.0f}"]
        )
    print_table(["Case", "Table, ns", "Library, ns", "Ratio", "Lookup, ns"], rows)
    print(f"{sum(abs(ratio - 1) <= 0.05 for ratio in ratios)} of {len(ratios)} are within 5% of the table's time.")
    print(f"The ratios are {min(ratios):.3f} to {max(ratios):.3f}, with a median of {statistics.median(ratios):.3f}.")
    print(f"A lookup takes {min(lookups):.0f} to {max(lookups):.0f} ns.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", help="a table or results, from this machine's first OpenCL device")
    parser.add_argument("--collect", action="store_true", help="only fill the folder of --carried")
    parser.add_argument("--carried", type=lambda text: Path(text).resolve(), help="a folder of headers and libraries")
    parser.add_argument("--filter", default=".", help="a regular expression for the cases to time")
    parser.add_argument("--optimize", default="2", help="the compiler's level")
    options = parser.parse_args()
    if not (options.carried if options.collect else options.table):
        parser.error("name a table, or give --collect and --carried")
    if options.collect:
        return collect(options.carried)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder)
        generate = [FUSELAB, "table", options.table, "--format", "library", "--test-values", "50000", "-o", folder]
        subprocess.run(generate, check=True)
        build(library, options.carried, f"-O{options.optimize}")
        subprocess.run([sys.executable, EXAMPLE / "check.py", library, library / "example"], check=True)
        command = ["./benchmark", "--benchmark_format=json", f"--benchmark_filter={options.filter}"]
        report(subprocess.check_output(command, cwd=library, text=True))


if __name__ == "__main__":
    main()
