"""What the benchmarks share: running fuselab, and printing a table."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FUSELAB = os.environ.get("FUSELAB") or shutil.which("fuselab", path=ROOT / "build") or "fuselab"

Json = dict[str, Any]


def fuselab(
    *arguments: object, output: Path | None = None, allowed: Sequence[int] = (0,), seconds: float | None = None
) -> Json:
    """Runs a command that writes JSON with -o, and gives what it wrote."""
    with tempfile.TemporaryDirectory() as folder:
        file = output or Path(folder) / "results.json"
        command = [FUSELAB, *map(str, arguments), "-o", str(file)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds)
        if done.returncode not in allowed:
            raise SystemExit(f"fuselab {arguments[0]} gave exit {done.returncode}:\n{done.stdout[-4000:]}{done.stderr}")
        document: Json = json.loads(file.read_text())
        return document


def winners(document: Json) -> list[Json]:
    return [result for result in document["results"] if result.get("winner")]


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in itertools.chain([heading, ["---"] * len(heading)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
