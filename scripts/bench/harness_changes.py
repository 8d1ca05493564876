"""Times commands beside those of another checkout that is built, in turns. Both run the other's kernels."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import FUSELAB, HERE, print_table

Cost = tuple[float, float, float]


def install(program: Path, checkout: Path, folder: Path) -> Path:
    """A copy of the program and its workers, with the checkout's kernels and configs beside it."""
    folder.mkdir()
    for file in program.parent.glob("fuselab*"):
        if file.is_file() and "test" not in file.name:
            shutil.copy(file, folder)
    for name in ("kernels", "configs"):
        (folder / name).symlink_to(checkout / name)
    return folder / "fuselab"


def measure(program: Path, words: list[str], is_cold: bool) -> Cost:
    """Seconds, seconds of processor time with all children, and the peak MiB of the largest process."""
    cache = program.parent / "cache"
    if is_cold:
        shutil.rmtree(cache, ignore_errors=True)
    start = time.monotonic()
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    process = subprocess.Popen([program, *words], cwd=program.parent, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{program} {' '.join(words)} gave exit {process.returncode}")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def everyday_work(programs: list[Path]) -> list[tuple[str, bool]]:
    for program in programs:
        for backend in ("opencl", "neon"):
            words = ["init", "--op", "depthwise", "--backend", backend, backend]
            measure(program, words, False)
    commands = ["check opencl/config.json", "check neon/config.json", "run quick --device opencl"]
    commands += ["run quick --device neon", "tune quick --device opencl --max-evals 8"]
    return [(command, is_cold) for command in commands for is_cold in (True, False)]


def many_results(programs: list[Path]) -> list[tuple[str, bool]]:
    parameters = {"unroll": [1], "vec_size": [1, 4, 8, 16], "local_x": list(range(1, 26))}
    case = {"op": "elementwise", "function": "add", "activation": "relu", "parameters": parameters}
    config = {"kernels": [str(HERE / "add_relu.json")], "cases": [case | {"shape": [[64 + n] for n in range(1000)]}]}
    for program in programs:
        (program.parent / "many.json").write_text(json.dumps(config))
    tune = "tune many.json --strategy exhaustive -o tuned.json"
    readers = ["table tuned.json -o table.h", "compare tuned.json tuned.json", "report tuned.json -o report.html"]
    return [(command, False) for command in (tune, f"{tune} --resume", *readers)]


def main() -> None:
    work = {"everyday": everyday_work, "100000": many_results}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout with build/fuselab")
    parser.add_argument("work", choices=work)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    other = options.other.resolve()
    with tempfile.TemporaryDirectory() as folder:
        sources = {"other": other / "build" / "fuselab", "this": Path(FUSELAB)}
        programs = [install(program, other, Path(folder) / name) for name, program in sources.items()]

        def row(command: str, is_cold: bool) -> list[str]:
            rounds = [[measure(one, command.split(), is_cold) for one in programs] for _ in range(options.rounds)]
            medians = [[statistics.median(turn[side][part] for turn in rounds) for side in (0, 1)] for part in range(3)]
            cells = [f"{then:.1f} and {now:.1f} ({now / then:.2f})" for then, now in medians]
            return [f"`{command}`", "cold" if is_cold else "warm", *cells]

        heading = ["Command", "Cache", "Seconds: other and this", "Processor seconds", "Peak MiB"]
        print_table(heading, (row(*item) for item in work[options.work](programs)))


if __name__ == "__main__":
    main()
