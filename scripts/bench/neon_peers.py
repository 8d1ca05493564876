"""Counts the instructions of Debian 13's ACL, XNNPACK and KleidiAI, and keeps the counts in the build folder."""

import hashlib
import json
import subprocess
from pathlib import Path

from common import FUSELAB, HERE, ROOT
from layers import Layer

FOLDER = ROOT / "build" / "neon-peers"
LIBRARIES = FOLDER / "usr/lib/aarch64-linux-gnu"
PACKAGES = ["libarm-compute-dev", "libarm-compute43", "libxnnpack-dev", "libxnnpack0.20241108", "libkleidiai-dev"]
PACKAGES += ["libcpuinfo-dev", "libcpuinfo0", "libpthreadpool-dev", "libpthreadpool0", "libc6", "libstdc++6"]
PACKAGES += ["libgcc-s1", "libgomp1"]
LINKED = {
    "ACL": ["libarm_compute.so"],
    "XNNPACK": ["libXNNPACK.so", "libcpuinfo.so"],
    "KleidiAI": ["libkleidiai.a"],
}
# The built-in kernels are NEON, so the peers get no SVE or SME either.
QEMU_CPUS = {"max": "max,sve=off,sme=off"}


def built(peer: str) -> Path:
    """The program is named after its source's text, and so are its counts."""
    source = HERE / f"{peer.lower()}_peer.cpp"
    digest = hashlib.sha256(source.read_bytes() + (HERE / "peer_layer.h").read_bytes()).hexdigest()
    program = FOLDER / f"{source.stem}-{digest[:12]}"
    if not program.exists():
        subprocess.run([ROOT / "scripts/fetch-arm64.sh", "trixie", FOLDER, *PACKAGES], check=True)
        headers = [f"-I{ROOT}", f"-isystem{FOLDER}/usr/include", f"-isystem{FOLDER}/usr/include/aarch64-linux-gnu"]
        # The libraries need a newer C library than the compiler's, and get it at run time.
        linking = [*(str(LIBRARIES / name) for name in LINKED[peer]), "-Wl,--allow-shlib-undefined,-z,now"]
        compiler = ["aarch64-linux-gnu-g++", "-std=c++17", "-O1"]
        subprocess.run([*compiler, *headers, source, *linking, "-o", program], check=True)
    return program


def peer_counts(peer: str, cpu: str, layers: list[Layer]) -> dict[Layer, int]:
    """A layer that the peer lacks, or crashes on, is left out. The file of counts has the reason."""
    program = built(peer)
    file = program.with_suffix(f".{cpu}.json")
    known: dict[str, str] = json.loads(file.read_text()) if file.exists() else {}
    qemu = [f"{Path(FUSELAB).resolve().parent}/fuselab-count", "qemu-aarch64", "-cpu", QEMU_CPUS.get(cpu, cpu)]
    loader = [f"{LIBRARIES}/ld-linux-aarch64.so.1", "--library-path", str(LIBRARIES)]
    while missing := [layer for layer in layers if str(layer) not in known]:
        lines = "".join(
            f"{x.op} {x.activation} {x.dtype} {x.h} {x.w} {x.c} {x.out_channels} {x.kernel} {x.stride} {x.padding}\n"
            for x in missing
        )
        done = subprocess.run([*qemu, *loader, program], input=lines, capture_output=True, text=True)
        answers = done.stdout.splitlines()
        if done.returncode > 0:
            raise SystemExit(f"{program} failed:\n{done.stderr}")
        known |= dict(zip(map(str, missing), [*answers, f"none: signal {-done.returncode}"], strict=False))
        file.write_text(json.dumps(known, indent=0))
    return {layer: int(known[str(layer)]) for layer in layers if known[str(layer)].isdigit()}
