"""The builds of a config, and compiling one of them without fuselab."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from common import FUSELAB
from mutation import Compiler


@dataclass
class Build:
    """A line of `check --dry-run --macros`."""

    config: Path
    id: str
    source: Path
    macros: list[str]

    @property
    def kernel(self) -> str:
        return next(part for part in reversed(self.id.split("/")) if "=" not in part)

    def manifest_in(self, tree: Path) -> Path:
        """For a built-in kernel."""
        return tree / self.id.split("/")[0] / f"{self.kernel}.json"


def builds_of(config: Path) -> list[Build]:
    done = subprocess.run([FUSELAB, "check", "--dry-run", "--macros", config], capture_output=True, text=True)
    lines = [line.split("\t") for line in done.stdout.splitlines() if "\t" in line and done.returncode == 0]
    return [Build(config, id, Path(source).resolve(), macros) for id, source, *macros in lines]


def inherited(manifest: Path, key: str) -> list[str]:
    """A list of a manifest, with those of its bases."""
    document = json.loads(manifest.read_text())
    bases = document.get("extends", [])
    values = [
        v for base in ([bases] if isinstance(bases, str) else bases) for v in inherited(manifest.parent / base, key)
    ]
    return values + [value for value in document.get(key) or [] if value != "..."]


def compiler_of(build: Build, source: Path, manifest: Path, tree: Path) -> Compiler:
    """`source` and `manifest` are those of the build in `tree`, which may be a copy of the kernels."""
    units = [source, *(manifest.parent / name for name in inherited(manifest, "sources"))]
    flags = [*build.macros, *inherited(manifest, "options"), f"-I{tree / 'common'}"]
    return Compiler(units, flags, inherited(manifest, "features"))
