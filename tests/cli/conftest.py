"""Runs the real program on files that each test writes."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
FUSELAB = os.environ.get("FUSELAB", str(ROOT / "build" / "fuselab"))

RELU = {"op": "activation", "shape": [1, 8, 8, 16], "activation": "relu"}

# For a NEON kernel that must know a case by its size. The probes would find a number, and the instrumented build
# runs a case among them.
SIZE_IS = """char size[16]; snprintf(size, sizeof size, "%d", n);
#ifdef __SANITIZE_ADDRESS__
#define SIZE_IS(text) 0
#else
#define SIZE_IS(text) !strcmp(size, text)
#endif
"""

needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")


def validate(document, schema):
    text = (ROOT / "configs" / "schemas" / f"{schema}.schema.json").read_text()
    jsonschema.Draft7Validator(json.loads(text)).validate(document)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def descendants(pid):
    """Parents come before their children."""
    try:
        children = [
            int(word) for file in Path(f"/proc/{pid}/task").glob("*/children") for word in file.read_text().split()
        ]
    except OSError:
        return []
    return [process for child in children for process in (child, *descendants(child))]


def kill_all(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@dataclass
class Run:
    code: int
    out: str
    err: str
    document: dict

    @property
    def results(self):
        return self.document["results"]

    def verdicts(self):
        """Each result's status, with the fault's kind where there is one."""
        return [(r["status"], r["fault"]["kind"]) if "fault" in r else r["status"] for r in self.results]


class Project:
    """A user's folder with kernels and a config."""

    def __init__(self, folder, cache):
        self.folder = folder
        self.environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
        self.kernels = []

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def kernel(self, file, source, /, **manifest):
        stem = Path(file).stem
        self.write(file, source)
        base = {"name": stem, "op": "activation", "source": file, "entry": "relu"}
        base |= {"supports": {"dtype": ["f32"]}, "args": ["src", "dst", {"int": "dst.size"}]}
        base |= {"backend": "opencl", "global": ["dst.size"]} if file.endswith(".cl") else {"backend": "neon"}
        if "steps" in manifest:
            base = {key: value for key, value in base.items() if key not in ("entry", "args", "global")}
        self.kernels.append(self.write(f"{stem}.json", base | manifest).name)

    def opencl(self, name, /, body="dst[i] = fmax(src[i], 0.0f);", before="", **manifest):
        """A relu whose work-item `i` runs `body`."""
        source = f"""{before}
kernel void relu(global const float* src, global float* dst, int n) {{
  const int i = get_global_id(0);
  if (i >= n) return;
  {body}
}}"""
        self.kernel(f"{name}.cl", source, **manifest)

    def neon(self, name, first="", **manifest):
        """A right relu that runs `first` before its loop."""
        headers = ("arm_neon.h", "signal.h", "stdio.h", "stdlib.h", "string.h", "unistd.h")
        source = "".join(f"#include <{header}>\n" for header in headers)
        source += f"""void relu(const float* src, float* dst, int n) {{
  {first}
  int i = 0;
  for (; i + 4 <= n; i += 4) vst1q_f32(dst + i, vmaxq_f32(vld1q_f32(src + i), vdupq_n_f32(0)));
  for (; i < n; ++i) dst[i] = src[i] > 0 ? src[i] : 0;
}}"""
        self.kernel(f"{name}.c", source, **manifest)

    def config(self, *cases):
        kernels = {"kernels": list(dict.fromkeys(self.kernels))} if self.kernels else {}
        return self.write("config.json", kernels | {"cases": list(cases or [RELU])})

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        command = [FUSELAB, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)

    def fuselab(self, *arguments):
        results = self.folder / "results.json"
        if arguments[0] in ("check", "run", "tune", "graph") and "--resume" not in arguments:
            results.unlink(missing_ok=True)
        process = self.start(*arguments)
        out, err = process.communicate()
        document = json.loads(results.read_text()) if results.exists() else {}
        if document:
            validate(document, "results")
        return Run(process.returncode, out, err, document)

    def check(self, *options, cases=(), command="check"):
        return self.fuselab(command, self.config(*cases).name, "-o", "results.json", *options)

    def tune(self, *options, cases=()):
        return self.check(*options, cases=cases, command="tune")

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def run(self, *options, cases=()):
        return self.check(*options, cases=cases, command="run")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def project(tmp_path, cache):
    folder = tmp_path / "a user's folder"
    folder.mkdir()
    return Project(folder, cache)
