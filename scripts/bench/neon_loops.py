"""Models a NEON kernel's hot loop with llvm-mca."""

import re
import subprocess
from pathlib import Path

from common import FUSELAB, ROOT, Json
from workloads import write_config


def main_loop(best: Json, folder: Path) -> list[str]:
    """Of the variant's innermost loops, the one with the most vector instructions."""
    config = write_config(folder, [best["case"]])
    # The id of a graph's result ends with its node.
    variant_id = best["id"].partition("@")[0]
    listing = subprocess.check_output([FUSELAB, "check", config, "--dry-run", "--macros"], text=True).splitlines()
    _, source, *macros = next(line for line in listing if line.startswith(variant_id + "\t")).split("\t")
    features = best.get("features", [])
    architecture = "+".join(["-march=armv8.2-a", *features]) if features else "-march=armv8-a"
    compiler = ["aarch64-linux-gnu-g++", "-std=gnu++20", "-O2", architecture, f"-I{ROOT}/kernels/common"]
    compiler += ["-fno-schedule-insns"] * best["kernel"].startswith(("conv", "fully", "matmul", "depthwise_large"))
    lines = subprocess.check_output([*compiler, *macros, "-S", source, "-o-"], text=True).splitlines()
    loops = []
    last_end = 0
    for end, line in enumerate(lines):
        branch = re.fullmatch(r"\t(b\.?\w\w|cbn?z|tbn?z)\t.*?(\.L\d+)", line)
        if branch and f"{branch[2]}:" in lines[:end]:
            start = lines.index(f"{branch[2]}:")
            body = [one for one in lines[start:end] if re.match(r"\t[a-z]", one)]
            if start > last_end:
                loops.append([one for one in body if ".L" not in one] + [line])
            last_end = end
    return max(loops, key=lambda loop: sum(bool(re.search(r"\b[vq]\d", one)) for one in loop), default=[])


def cycles_per_instruction(loop: list[str], cpu: str) -> str:
    command = ["llvm-mca-16", "-mtriple=aarch64", f"-mcpu={cpu}", "-mattr=+i8mm", "--instruction-info=false"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    instructions, cycles = (
        int(re.findall(rf"{name}:\s+(\d+)", report)[0]) for name in ("Instructions", "Total Cycles")
    )
    return f"{cycles / instructions:.2f}"
