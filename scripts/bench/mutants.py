"""Measures the gate on one-token mutants of the built-in kernels and the starters.

Each kernel in turn gives a variant and a case, drawn by lot, and a few mutants of the code that this variant compiles.
A mutant that does not build, or that compiles to the same instructions, is left out. The others meet `fuselab check`.
One that passes is then compared with the original on many random cases that no probe has chosen, with other seeds.
"""

import argparse
import json
import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from builds import Build, builds_of, compiler_of, inherited
from common import FUSELAB, ROOT, Json, print_table
from mutation import Mutation, mutations
from random_cases import random_cases, shape_of

MUTANTS_OF_A_VARIANT = 5
WIDE_CASES = 100
MOST_WIDE_BUILDS = 6
# A launch hangs if it takes this long, and longer than the original's whole check. A build that does is not caught.
LEAST_TIMEOUT_SECONDS = 10
# What is under way gets this share of the time to end.
CLOSING_SHARE = 0.1

OUTCOMES = {
    "caught": "The gate failed it",
    "wrong": "It passed, and is wrong on other cases",
    "within_bound": "It passed, and other cases differ only within the bound",
    "same": "It passed, and no other case differs in any bit",
    "unfinished": "The time ran out, or it could not be judged",
    "identical": "Left out: it compiles to the same instructions",
    "unbuilt": "Left out: it does not build",
    "original_fails": "Left out: variants that do not pass unchanged",
}


class Unfinished(Exception):
    pass


def has_failed(result: Json) -> bool:
    return result["status"] not in ("pass", "skipped")


def summary_of(result: Json) -> Json:
    fault = result["fault"]
    return {
        "kind": fault["kind"],
        "message": fault["message"].splitlines()[0],
        "case": fault.get("case", result["case"]),
    }


class Subject:
    """One variant on one case, in a copy of the kernels that it may change."""

    def __init__(self, build: Build, tree: Path, folder: Path, lot: random.Random, deadline: float) -> None:
        self.build, self.folder, self.lot, self.deadline = build, folder, lot, deadline
        self.tree = Path(shutil.copytree(tree, folder / "kernels"))
        if build.config.is_relative_to(tree):
            self.manifest = self.tree / build.config.parent.relative_to(tree) / f"{build.source.stem}.json"
            self.source = self.tree / build.source.relative_to(tree)
        else:
            self.manifest = build.manifest_in(self.tree)
            self.source = self.tree.joinpath(*build.source.parts[-2:])
        self.seed = lot.randrange(2, 1 << 30)
        self.case: Json = {}
        self.timeout = LEAST_TIMEOUT_SECONDS
        self.wide: list[Json] = []
        self.original: tuple[list[Json], dict[Path, bytes]] | None = None

    def config(self, cases: list[Json], **keys: object) -> Path:
        manifest = {"extends": str(self.manifest), "includes": [str(self.tree / "common")], **keys}
        (self.folder / "kernel.json").write_text(json.dumps(manifest))
        (self.folder / "config.json").write_text(json.dumps({"kernels": ["kernel.json"], "cases": cases}))
        return self.folder / "config.json"

    def check(self, config: Path, *options: object) -> list[Json]:
        output = self.folder / "results.json"
        output.unlink(missing_ok=True)
        command = [FUSELAB, "check", config, "-o", output, "--jobs", 1, "--cache-dir", self.folder / "cache", *options]
        command += ["--device", "opencl" if self.source.suffix == ".cl" else "neon"]
        # Several checks run at once, so PoCL should not start a thread for each processor in each.
        environment = {"POCL_MAX_PTHREAD_COUNT": "2", **os.environ, "TMPDIR": str(self.folder)}
        with subprocess.Popen(
            list(map(str, command)),
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                _, errors = process.communicate(timeout=max(0, self.deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise Unfinished("the time ran out") from None
        results: list[Json] = json.loads(output.read_text())["results"] if output.exists() else []
        if not results:
            raise Unfinished(f"fuselab gave exit {process.returncode}: {errors[-500:]}")
        return results

    def check_original(self) -> Json:
        started = time.monotonic()
        result = self.check(self.build.config, "--filter", f"^{re.escape(self.build.id)}$")[0]
        self.timeout = max(self.timeout, round(time.monotonic() - started))
        self.case = result["case"] | ({"parameters": result["parameters"]} if result["parameters"] else {})
        return result

    def wide_cases(self) -> list[Json]:
        seen: set[str] = set()
        programs: set[tuple[str, ...]] = set()

        def is_claimed(case: Json) -> bool:
            builds = builds_of(self.config([case]))
            if not builds or builds[0].id in seen or len(programs | {tuple(builds[0].macros)}) > MOST_WIDE_BUILDS:
                return False
            seen.add(builds[0].id)
            programs.add(tuple(builds[0].macros))
            return True

        is_claimed(self.case)
        return random_cases(self.case, WIDE_CASES, is_claimed, random.Random(self.seed))

    def check_widely(self) -> tuple[list[Json], dict[Path, bytes]]:
        """The results and the outputs. A manifest that claims only these shapes gets no probes."""
        self.wide = self.wide or self.wide_cases()
        dump = self.folder / "dump"
        shutil.rmtree(dump, ignore_errors=True)
        config = self.config(self.wide, supports={"shape": [shape_of(case) for case in self.wide]})
        results = self.check(config, "--seed", self.seed, "--dump", dump, "--timeout", 3 * self.timeout)
        if self.case["op"] in ("activation", "elementwise", "yolo"):
            # These have sweeps of all their values. The shapes above stand in for the tensor of 2 GiB.
            limits = ["..."] * bool(inherited(self.manifest, "requires")) + ["dst.size < 100000000"]
            results += self.check(self.config([self.case], requires=limits), "--seed", self.seed, "--exhaustive")
        return results, {file: file.read_bytes() for file in dump.glob("*/*.actual.npy")}

    def judge_survivor(self, mutation: Mutation) -> Json:
        self.original = self.original or self.check_widely()
        with mutation.applied():
            results, outputs = self.check_widely()
        passed = {result["id"] for result in self.original[0] if result["status"] == "pass"}
        passed -= {result["id"] for result in self.original[0] if has_failed(result)}
        notes: Json = {"compared": len(passed)}
        if faults := [summary_of(result) for result in self.original[0] if has_failed(result)]:
            notes["original_fails_at"] = faults[0]
        if wrong := [result for result in results if has_failed(result) and result["id"] in passed]:
            return notes | {"outcome": "wrong", "wrong_cases": len(wrong), "fault": summary_of(wrong[0])}
        if len(passed) < WIDE_CASES / 4 or not outputs:
            raise Unfinished(f"only {len(passed)} other cases could be compared")
        return notes | {"outcome": "same" if outputs == self.original[1] else "within_bound"}

    def judge(self, mutation: Mutation) -> Json:
        with mutation.applied():
            result = self.check(self.config([self.case]), "--timeout", self.timeout)[0]
        if result["status"] == "pass":
            return self.judge_survivor(mutation)
        fault = summary_of(result)
        if not has_failed(result) or (result["status"] == "timeout" and "compiler" in fault["message"]):
            raise Unfinished(fault["message"])
        return {"outcome": "unbuilt" if result["status"] == "build_error" else "caught", "fault": fault}

    def records(self, closing: float) -> Iterator[Json]:
        result = self.check_original()
        if result["status"] != "pass":
            yield {"outcome": "original_fails", "fault": summary_of(result)}
            return
        compiler = compiler_of(self.build, self.source, self.manifest, self.tree)
        if not (code := compiler.instructions()):
            raise SystemExit(f"{self.build.id} does not compile:\n{compiler.errors}")
        judged = 0
        for mutation in mutations(compiler.compiled_lines(self.tree), self.lot)[: 4 * MUTANTS_OF_A_VARIANT]:
            if judged == MUTANTS_OF_A_VARIANT or time.monotonic() > closing:
                return
            started = time.monotonic()
            with mutation.applied():
                changed = compiler.instructions()
            try:
                verdict = {"outcome": "identical" if changed else "unbuilt"}
                if changed and changed != code:
                    judged += 1
                    verdict = self.judge(mutation)
            except Unfinished as cause:
                verdict = {"outcome": "unfinished", "cause": str(cause)}
            yield verdict | mutation.describe(self.tree) | {"seconds": round(time.monotonic() - started, 1)}


def runnable_builds(tree: Path, pattern: str) -> dict[str, list[Build]]:
    """The variants and cases of each kernel that the default devices can run. Writes the starters into the tree."""
    builds = builds_of(ROOT / "tests/every_variant.json")
    devices = subprocess.run([FUSELAB, "devices"], capture_output=True, text=True, check=True).stdout
    offered = " ".join(line for line in devices.splitlines()[1:] if line.split()[1] != "-").split()
    builds = [build for build in builds if set(inherited(build.manifest_in(tree), "features")) <= set(offered)]
    for op in sorted({build.id.split("/")[0] for build in builds}):
        for backend in ("opencl", "neon"):
            folder = tree / op / "starter" / backend
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([FUSELAB, "init", "--op", op, "--backend", backend, folder], capture_output=True, check=True)
            builds += builds_of(folder / "config.json")
    by_kernel = defaultdict(list)
    for build in builds:
        if re.search(pattern, build.id):
            by_kernel[build.kernel].append(build)
    return by_kernel


def print_report(records: list[Json]) -> None:
    for outcome in ("wrong", "within_bound", "same", "unfinished", "original_fails"):
        for record in (record for record in records if record["outcome"] == outcome):
            print(f"{outcome}: {record['variant']}")
            if "file" in record:
                print(f"  {record['file']}:{record['line']}: {record['change']}\n    {record['text']}")
            for key in ("fault", "cause", "original_fails_at"):
                if key in record:
                    print(f"  {key}: {json.dumps(record[key])}")
    counts = Counter(record["outcome"] for record in records)
    print()
    print_table(["Outcome", "Mutants"], ([text, counts[outcome]] for outcome, text in OUTCOMES.items()))
    caught, wrong = counts["caught"], counts["caught"] + counts["wrong"]
    print(f"{wrong + counts['within_bound'] + counts['same']} mutants were judged.")
    for total, which in ((wrong, "give a wrong result"), (wrong + counts["within_bound"], "change any bit")):
        if total:
            print(f"Of the {total} that {which}, the gate caught {caught} ({caught / total:.1%}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=520, help="mutants to judge")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=86400, help="the time limit")
    parser.add_argument("--only", metavar="REGEX", default="", help="only variants whose id matches")
    parser.add_argument("-o", "--output", type=Path, default=Path("mutants.jsonl"), help="gets a line for each mutant")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds
    closing = deadline - CLOSING_SHARE * arguments.seconds
    records: list[Json] = []
    lock = threading.Lock()

    with tempfile.TemporaryDirectory(prefix="fuselab-mutants-") as work, arguments.output.open("w") as output:
        tree = Path(shutil.copytree(ROOT / "kernels", Path(work).resolve() / "kernels"))
        by_kernel = runnable_builds(tree, arguments.only)
        if not by_kernel:
            raise SystemExit(f"no variant that this machine can run matches '{arguments.only}'")
        order = random.Random(arguments.seed).sample(sorted(by_kernel), len(by_kernel))

        def try_variant(position: int) -> None:
            left_out = ("identical", "unbuilt", "original_fails", "unfinished")
            if time.monotonic() > closing or sum(r["outcome"] not in left_out for r in records) >= arguments.count:
                return
            lot = random.Random(f"{arguments.seed} {position}")
            build = lot.choice(by_kernel[order[position % len(order)]])
            with tempfile.TemporaryDirectory(dir=tree.parent) as folder:
                try:
                    for record in Subject(build, tree, Path(folder), lot, deadline).records(closing):
                        with lock:
                            records.append(record | {"variant": build.id})
                            print(json.dumps(records[-1]), file=output, flush=True)
                except Unfinished as cause:
                    print(f"{build.id} was not tried: {cause}")

        with ThreadPoolExecutor(arguments.jobs) as pool:
            list(pool.map(try_variant, range(arguments.count)))
    print_report(records)


if __name__ == "__main__":
    main()
