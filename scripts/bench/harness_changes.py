"""Times commands beside those of another checkout that is built, in turns."""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import FUSELAB, HERE, ROOT, print_table

Cost = tuple[float, float, float]
# A command, and what comes before it: "cold" empties the caches, "warm" does nothing, and "edited" changes one kernel.
Work = list[tuple[str, str]]


def install(program: Path, checkout: Path, folder: Path) -> Path:
    """A copy of the program and its workers, with the checkout's kernels and configs beside it."""
    folder.mkdir()
    for file in program.parent.glob("fuselab*"):
        if file.is_file() and "test" not in file.name:
            shutil.copy(file, folder)
    for name in ("kernels", "configs"):
        shutil.copytree(checkout / name, folder / name)
    (folder / "operators").symlink_to(ROOT / "operators")
    return folder / "fuselab"


def measure(program: Path, words: list[str], state: str) -> Cost:
    """Seconds, seconds of processor time with all children, and the peak MiB of the largest process."""
    cache = program.parent / "cache"
    if state == "cold":
        shutil.rmtree(cache, ignore_errors=True)
    for source in program.parent.glob("kernels/batch_norm/batch_norm.c*") if state == "edited" else []:
        source.write_text(f"{source.read_text()}// {time.time()}\n")
    start = time.monotonic()
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    process = subprocess.Popen([program, *words], cwd=program.parent, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{program} {' '.join(words)} gave exit {process.returncode}")
    print(f"{program.parent.name}: {' '.join(words)}: {time.monotonic() - start:.1f} s", file=sys.stderr)
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_starters(programs: list[Path]) -> None:
    for program in programs:
        for backend in ("opencl", "neon"):
            measure(program, ["init", "--op", "depthwise", "--backend", backend, backend], "warm")


def everyday_work(programs: list[Path]) -> Work:
    write_starters(programs)
    commands = ["check opencl/config.json", "check neon/config.json", "run quick --device opencl"]
    commands += ["run quick --device neon", "tune quick --device opencl --max-evals 8"]
    return [(command, state) for command in commands for state in ("cold", "warm")]


def shipped_configs(programs: list[Path]) -> Work:
    """All but those of whole networks, and the one that needs 13 GiB."""
    names = {file.stem for file in programs[0].parent.glob("configs/*.json")}
    return [
        (f"check {' '.join(sorted(names - {'bandwidth', 'mobilenet_v2', 'resnet50', 'yolov3'}))}", state)
        for state in ("cold", "edited")
    ]


def networks(_programs: list[Path]) -> Work:
    return [(f"tune {name} --device opencl --max-evals 12", "cold") for name in ("resnet50", "mobilenet_v2")]


def print_link_costs(programs: list[Path], more: list[str]) -> None:
    """The depthwise starter through a launcher, with cold caches at both ends."""
    write_starters(programs)

    def row(program: Path, backend: str) -> list[str]:
        log = program.parent / "link.log"
        words = ["check", f"{backend}/config.json", *more]
        seconds = [measure(program, words, "cold")[0]]
        for milliseconds in ("20", "0"):
            log.write_text("")
            launcher = shlex.join([sys.executable, "-S", str(HERE / "slow_link.py"), str(log), milliseconds])
            seconds.append(measure(program, [*words, "--via", launcher], "cold")[0])
        sizes, trips = zip(*(map(int, line.split()) for line in log.read_text().splitlines()), strict=True)
        cells = [str(sum(trips)), f"{sum(sizes) / 1e6:.1f}", *(f"{each:.1f}" for each in seconds)]
        return [program.parent.name, backend, *cells]

    heading = ["Program", "Back end", "Round trips", "MB", "Seconds here", "With 20 ms", "With no delay"]
    print_table(heading, (row(program, backend) for backend in ("opencl", "neon") for program in programs))


def many_results(programs: list[Path]) -> Work:
    parameters = {"unroll": [1], "vec_size": [1, 4, 8, 16], "local_x": list(range(1, 26))}
    case = {"op": "elementwise", "function": "add", "activation": "relu", "parameters": parameters}
    config = {"kernels": [str(HERE / "add_relu.json")], "cases": [case | {"shape": [[64 + n] for n in range(1000)]}]}
    for program in programs:
        (program.parent / "many.json").write_text(json.dumps(config))
    tune = "tune many.json --strategy exhaustive -o tuned.json"
    readers = ["table tuned.json -o table.h", "compare tuned.json tuned.json", "report tuned.json -o report.html"]
    return [(command, "warm") for command in (tune, f"{tune} --resume", *readers)]


def main() -> None:
    work = {"everyday": everyday_work, "shipped": shipped_configs, "networks": networks, "100000": many_results}
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to each command.")
    parser.add_argument("other", type=Path, help="a checkout with build/fuselab")
    parser.add_argument("work", choices=[*work, "link"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--own-kernels", action="store_true", help="otherwise both run the other's kernels")
    options, more = parser.parse_known_args()
    other = options.other.resolve()
    with tempfile.TemporaryDirectory() as folder:
        programs = [
            install(other / "build" / "fuselab", other, Path(folder) / "other"),
            install(Path(FUSELAB), ROOT if options.own_kernels else other, Path(folder) / "this"),
        ]
        if options.work == "link":
            return print_link_costs(programs, more)

        def row(command: str, state: str) -> list[str]:
            words = command.split() + more
            rounds = [[measure(one, words, state) for one in programs] for _ in range(options.rounds)]
            medians = [[statistics.median(turn[side][part] for turn in rounds) for side in (0, 1)] for part in range(3)]
            cells = [f"{then:.1f} and {now:.1f} ({now / then:.2f})" for then, now in medians]
            return [f"`{command}`", state, *cells]

        heading = ["Command", "Cache", "Seconds: other and this", "Processor seconds", "Peak MiB"]
        print_table(heading, (row(*item) for item in work[options.work](programs)))


if __name__ == "__main__":
    main()
