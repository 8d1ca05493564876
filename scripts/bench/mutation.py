"""One-token changes to the code that a variant of a kernel compiles."""

import platform
import random
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import Json

Lines = set[tuple[Path, int]]

PAIRS = "+ -, < <=, > >=, == !=, && ||, << >>, & |, ++ --, true false, min max, fmin fmax, minimum maximum"
REPLACEMENTS = {old: [new] for pair in PAIRS.split(", ") for old, new in (pair.split(), pair.split()[::-1])}
REPLACEMENTS |= {"*": ["+"], "/": ["*", "%"], "%": ["/"], "^": ["|"], "+=": ["-=", "="], "-=": ["+="], "*=": ["+="]}
INTRINSICS = {"vadd": "vsub", "vsub": "vadd", "vmin": "vmax", "vmax": "vmin", "vqadd": "vadd", "vfma": "vfms"}
# The sources are formatted, so an operator with two operands has a blank on each side.
TOKEN = re.compile(
    r'//.*|"[^"]*"|(?P<barrier>\bbarrier\([^()]*\))|(?P<word>[A-Za-z_]\w*|\+\+|--)'
    r"|(?P<number>0x[\da-fA-F.]+(p[-+]?\d+)?|\d+\.?\d*(e[-+]?\d+)?)\w*|(?<= )(?P<sign>[-+*/%<>=!&|^]+)(?= |$)"
)
# Barriers are few, and would hardly ever be drawn.
BARRIER_WEIGHT = 10


@dataclass
class Mutation:
    file: Path
    line: int
    span: tuple[int, int]
    replacement: str

    @contextmanager
    def applied(self) -> Iterator[None]:
        text = self.file.read_text()
        lines = text.split("\n")
        old = lines[self.line - 1]
        lines[self.line - 1] = old[: self.span[0]] + self.replacement + old[self.span[1] :]
        self.file.write_text("\n".join(lines))
        try:
            yield
        finally:
            self.file.write_text(text)

    def describe(self, tree: Path) -> Json:
        old = self.file.read_text().split("\n")[self.line - 1]
        start, end = self.span
        return {
            "file": str(self.file.relative_to(tree.parent)),
            "line": self.line,
            "change": f"{old[start:end]} becomes {self.replacement} at column {start + 1}",
            "text": old.strip(),
        }


def replacements(token: re.Match[str]) -> list[str]:
    if token["barrier"]:
        return ["(void)0"]
    if number := token["number"]:
        suffix = token[0][len(number) :]
        is_hexadecimal = number.startswith("0x")
        if re.search("[.p]" if is_hexadecimal else "[.e]", number):
            value = float.fromhex(number) if is_hexadecimal else float(number)
            return [f"{value * factor or 1.0!r}{suffix}" for factor in (0.875, 2)]
        whole = int(number, 16 if is_hexadecimal else 10)
        return [f"{hex(other) if is_hexadecimal else other}{suffix}" for other in (whole - 1, whole + 1) if other >= 0]
    if (name := re.fullmatch(r"(v[a-z]+?)(q?_\w+)", token[0])) and name[1] in INTRINSICS:
        return [INTRINSICS[name[1]] + name[2]]
    return REPLACEMENTS.get(token[0], [])


def mutations(lines: Lines, lot: random.Random) -> list[Mutation]:
    """One for each token of the lines that has a replacement, in random order."""
    texts = {file: file.read_text().split("\n") for file in {file for file, _ in lines}}
    drawn = []
    for file, line in sorted(lines):
        for token in TOKEN.finditer(texts[file][line - 1]):
            if choices := replacements(token):
                rank = lot.expovariate(BARRIER_WEIGHT if token["barrier"] else 1)
                drawn.append((rank, Mutation(file, line, token.span(), lot.choice(choices))))
    return [mutation for _, mutation in sorted(drawn, key=lambda pair: pair[0])]


class Compiler:
    """Compiles a variant to assembly, without fuselab: OpenCL with Clang for this machine, and NEON with GCC."""

    def __init__(self, units: list[Path], flags: list[str], features: list[str]) -> None:
        self.inputs = [*flags, *(word for unit in units for word in ("-include", str(unit))), "/dev/null"]
        if units[0].suffix == ".cl":
            clang = next(filter(shutil.which, ["clang", *(f"clang-{version}" for version in range(22, 13, -1))]), None)
            if clang is None:
                raise SystemExit("Clang is needed to tell which mutants of OpenCL kernels change the code")
            self.command = [clang, "-x", "cl", "-D__OPENCL_VERSION__=120"]
            self.preprocessor = ["cpp", "-undef", "-nostdinc", "-D__OPENCL_VERSION__=120"]
        else:
            compiler = "g++" if platform.machine() == "aarch64" else "aarch64-linux-gnu-g++"
            architecture = "+".join(["armv8.2-a", *features]) if features else "armv8-a"
            self.command = [compiler, "-x", "c++", "-std=gnu++20", f"-march={architecture}"]
            self.preprocessor = [*self.command, "-E"]
        self.first_assembly = self.errors = ""

    def instructions(self) -> list[str]:
        """The code and its data, without what only debuggers read. Empty if it does not compile."""
        command = [*self.command, "-O2", "-g1", "-S", "-w", "-o", "-", *self.inputs]
        done = subprocess.run(command, capture_output=True, text=True)
        self.errors = done.stderr
        self.first_assembly = self.first_assembly or done.stdout
        code = re.split(r"\.section\s+\.debug", done.stdout)[0] if done.returncode == 0 else ""
        return re.findall(r"^(?:\t(?!\.loc|\.file|\.cfi)[^#\n].*|\.L\d+:|\.LBB\d+_\d+:)", code, re.MULTILINE)

    def compiled_lines(self, tree: Path) -> Lines:
        """The lines that instructions come from, those of the macros in use, and the declarations of constants."""
        files = {
            number: Path(*re.findall(r'"([^"]*)"', names)).resolve()
            for number, names in re.findall(r"\.file\s+(\d+) (.*)", self.first_assembly)
        }
        places = re.findall(r"\.loc\s+(\d+) ([1-9]\d*)", self.first_assembly)
        lines = {(files[number], int(line)) for number, line in places}

        def preprocessed(option: str) -> str:
            command = [*self.preprocessor, option, *self.inputs]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

        used = set(re.findall(r"^#define (\w+)", preprocessed("-dU"), re.MULTILINE))
        file, line = Path(), 0
        code = preprocessed("-dD")
        for text in code.split("\n"):
            line += 1
            if marker := re.match(r'# (\d+) "(.*)"', text):
                file, line = Path(marker[2]).resolve(), int(marker[1]) - 1
            elif macro := re.match(r"#define (\w+)", text):
                lines |= {(file, line)} if macro[1] in used else set()
            elif re.search(r"\bconstexpr [^(]* = |^\s*(\w+ ){1,3}\w+\[.*\];", text):
                lines.add((file, line))
            elif (file, line) in lines and (helper := re.fullmatch(r"(?:inline )?\w+ (\w+)\(.*\) \{.*\}", text)):
                # The compiler keeps a function that is not static, even if nothing calls it.
                lines -= {(file, line)} if len(re.findall(rf"\b{helper[1]}\b", code)) == 1 else set()
        return {(file, more) for file, line in lines if file.is_relative_to(tree) for more in continued(file, line)}


def continued(file: Path, line: int) -> range:
    """The line, and those over which its statement or macro goes on."""
    texts = [text.split("//")[0].rstrip() for text in file.read_text().split("\n")]
    last = line
    while last < len(texts) and re.search(r"[-\\,(=+*/&|?]$", texts[last - 1]):
        last += 1
    return range(line, last + 1)
