"""Counts the NEON kernels' instructions under emulation, beside Arm Compute Library 24.11, and models their loops."""

import re
import subprocess
import tempfile
from pathlib import Path

from common import FUSELAB, HERE, ROOT, Json, print_table
from workloads import depthwise_case, median, tune_cases, variant, write_config

ACL = ROOT / "build" / "acl-24.11"
LIBRARIES = ACL / "usr/lib/aarch64-linux-gnu"
SHAPE = [1, 56, 56, 32]
ELEMENTS = 56 * 56 * 32
WORK: dict[str, Json] = {
    "add": {"op": "elementwise", "function": "add", "activation": "relu6"},
    "logistic": {"op": "activation", "activation": "logistic"},
    "tanh": {"op": "activation", "activation": "tanh"},
    "batch_norm": {"op": "batch_norm", "activation": "relu6", "epsilon": 1e-5},
    "add_mul_add": {"op": "add_mul_add", "activation": "relu6"},
    "depthwise": depthwise_case(1, (32, 56, 1), "f32", "nhwc"),
}


def build_peer(folder: Path) -> Path:
    packages = ["libarm-compute-dev", "libarm-compute43", "libc6", "libstdc++6", "libgcc-s1"]
    subprocess.run([ROOT / "scripts/fetch-arm64.sh", "trixie", ACL, *packages], check=True)
    compiler = [
        "aarch64-linux-gnu-g++",
        "-std=c++17",
        "-O2",
        f"-I{ROOT}",
        f"-isystem{ACL}/usr/include/aarch64-linux-gnu",
    ]
    # The library needs a newer C library than the compiler's, and gets it at run time.
    linking = [f"{LIBRARIES}/libarm_compute.so", "-Wl,--allow-shlib-undefined"]
    subprocess.run([*compiler, HERE / "acl_peer.cpp", *linking, "-o", folder / "peer"], check=True)
    return folder / "peer"


def peer_count(peer: Path, work: str, dtype: str) -> str:
    qemu = [f"{Path(FUSELAB).resolve().parent}/fuselab-count", "qemu-aarch64", "-cpu", "neoverse-n1"]
    loader = [f"{LIBRARIES}/ld-linux-aarch64.so.1", "--library-path", str(LIBRARIES)]
    done = subprocess.run([*qemu, *loader, peer, work, dtype], capture_output=True, text=True)
    return f"{int(done.stdout) / ELEMENTS:.2f}" if done.returncode == 0 else f"fails with status {done.returncode}"


def main_loop(best: Json, folder: Path) -> list[str]:
    """Of the variant's innermost loops, the one with the most vector instructions."""
    config = write_config(folder, [best["case"]])
    listing = subprocess.check_output([FUSELAB, "check", config, "--dry-run", "--macros"], text=True).splitlines()
    _, source, *macros = next(line for line in listing if line.startswith(best["id"] + "\t")).split("\t")
    architecture = "-march=armv8.2-a+fp16+dotprod" if best.get("features") else "-march=armv8-a"
    compiler = ["aarch64-linux-gnu-g++", "-std=gnu++20", "-O2", architecture, f"-I{ROOT}/kernels/common"]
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
    command = ["llvm-mca-16", "-mtriple=aarch64", f"-mcpu={cpu}", "--instruction-info=false"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    instructions, cycles = (
        int(re.findall(rf"{name}:\s+(\d+)", report)[0]) for name in ("Instructions", "Total Cycles")
    )
    return f"{cycles / instructions:.2f}"


def main() -> None:
    forms = [(work, dtype) for dtype in ("f32", "f16") for work in WORK] + [("depthwise", "qasymm8")]
    cases = [WORK[work] | {"dtype": dtype, "shape": SHAPE} for work, dtype in forms]
    found = tune_cases(cases, "--device", "neon:neoverse-n1", "--strategy", "exhaustive")
    rows = []
    with tempfile.TemporaryDirectory() as name:
        peer = build_peer(Path(name))
        for form, best in zip(forms, found, strict=True):
            counts = [f"{median(best) / ELEMENTS:.2f}", peer_count(peer, *form)]
            loop = main_loop(best, Path(name))
            modelled = [cycles_per_instruction(loop, cpu) if loop else "" for cpu in ("cortex-a55", "neoverse-n1")]
            rows.append([*form, variant(best), *counts, len(loop), sum("div" in one for one in loop), *modelled])
    loop_heading = ["Loop", "Divisions", "Cycles an instruction, A55", "N1"]
    print_table(["Work", "Type", "Variant", "fuselab", "ACL", *loop_heading], rows)


if __name__ == "__main__":
    main()
