"""Checks the gate on operators that fuselab does not ship.

Each operator in operators.json has "right" and "wrong" rewritings: a piece of its formula's text, and what replaces it.
`fuselab init` turns each rewritten formula into a kernel, which is then checked against the operator as it stands.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def verdict(options, operator, rewriting, folder):
    def fuselab(*arguments):
        return subprocess.run([options.fuselab, *arguments], cwd=folder, capture_output=True, text=True, check=False)

    folder.mkdir()
    definition = {key: value for key, value in operator.items() if key not in ("case", "right", "wrong")}
    text = "; ".join(definition["formula"])
    for old, new in zip(rewriting[::2], rewriting[1::2], strict=True):
        if old not in text:
            return "error", f"the formula has no {old}"
        text = text.replace(old, new)
    (folder / "op.json").write_text(json.dumps(definition | {"formula": text.split("; ")}))
    made = fuselab("init", "--op", "op.json", "--backend", options.device.split(":")[0], ".")
    if made.returncode != 0:
        return "error", made.stderr
    (folder / "op.json").write_text(json.dumps(definition))
    config = json.loads((folder / "config.json").read_text())
    config["cases"][0] |= operator.get("case", {})
    (folder / "config.json").write_text(json.dumps(config))
    run = fuselab("check", "config.json", "--device", options.device, "--filter", "local_x=64|threads=2", "--jobs", "1")
    return {0: "right", 1: "wrong"}.get(run.returncode, "error"), run.stdout + run.stderr


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuselab", type=os.path.abspath)
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--only", default="", help="a pattern for the operators' names")
    options = parser.parse_args()
    kernels = [
        (operator, wanted, rewriting)
        for operator in json.loads(Path(__file__).with_name("operators.json").read_text())
        if re.search(options.only, operator["name"])
        for wanted, rewritings in (("right", [[], *operator.get("right", [])]), ("wrong", operator["wrong"]))
        for rewriting in rewritings
    ]
    agreed = {"right": 0, "wrong": 0}
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = pool.map(
            lambda number: verdict(options, kernels[number][0], kernels[number][2], Path(root, str(number))),
            range(len(kernels)),
        )
        for (operator, wanted, rewriting), (found, output) in zip(kernels, verdicts, strict=True):
            agreed[wanted] += found == wanted and "BUILD" not in output
            if found != wanted or "BUILD" in output:
                print(f"{operator['name']} {rewriting} is {wanted}, but gave: {found}\n{output[:900]}\n", flush=True)
    counts = {wanted: sum(kernel[1] == wanted for kernel in kernels) for wanted in agreed}
    print(
        f"{agreed['wrong']} of {counts['wrong']} wrong kernels failed, and {agreed['right']} of {counts['right']} right"
        f" ones passed, in {time.monotonic() - start:.0f} s"
    )
    return 0 if agreed == counts else 1


if __name__ == "__main__":
    sys.exit(main())
