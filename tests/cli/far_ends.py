"""Root folders that stand in for phones and boards. An Arm processor is QEMU behind binfmt_misc."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

MODEL = "Mock Phone 7"
# By what uname prints: the emulator, and the bytes that mark a program for it at offset 18.
PROCESSORS = {"aarch64": ("qemu-aarch64", r"\xb7\x00"), "armv7l": ("qemu-arm", r"\x28\x00")}

USES_LIBRARIES = """#include <cmath>
#include <stdexcept>
#include <string>
extern "C" void relu(const float* src, float* dst, int n) {
  try {
    throw std::runtime_error(std::to_string(std::lgamma(n + 1.5)));
  } catch (const std::exception&) {
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < n; ++i) dst[i] = src[i] > 0 ? src[i] : 0;
  }
}"""


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def put_on_path(project, name, script):
    write_script(project.folder / "bin" / name, script)
    project.environment["PATH"] = f"{project.folder / 'bin'}:{project.environment['PATH']}"


def verdicts(results):
    return {result["id"]: (result["status"], result.get("fault", {}).get("kind")) for result in results}


def add_neon_kernels(project, **manifest):
    project.neon("right_neon", **manifest)
    project.neon("crash_neon", first="raise(SIGSEGV);", **manifest)
    project.neon("overread_neon", first="(void)((volatile const float*)src)[n + 64];", **manifest)


def skip_unless_it_runs(launcher):
    tried = subprocess.run([*launcher, "true"], check=False, capture_output=True, text=True)
    if tried.returncode != 0:
        pytest.skip(f"this system does not permit the namespaces: {tried.stderr}")


class Root:
    """It has a shell and its tools, and no C library where a program would look for one."""

    def __init__(self, folder, machine="aarch64", busybox=None, has_proc=True):
        """With no `machine`, it has this machine's processor, and QEMU as a plain program."""
        self.folder = folder
        self.machine = machine
        self.has_proc = has_proc
        for name in ("bin", "private", "binfmt", "data/local/tmp"):
            (folder / name).mkdir(parents=True)
        inside = self.add_program(busybox or "toybox")
        links = dict.fromkeys((output_of(busybox, "--list") if busybox else output_of("toybox")).split(), inside)
        links |= {} if busybox else {"sh": self.add_program("mksh")}
        self.emulator = self.add_program(PROCESSORS[machine or "aarch64"][0])
        links |= {} if machine else {"qemu-aarch64": self.emulator}
        for name, target in links.items():
            (folder / "bin" / name).symlink_to(target)
        if machine:
            write_script(folder / "bin/uname", f"echo {machine}")
        write_script(folder / "bin/getprop", f'[ "$1" = ro.product.model ] && echo {MODEL}')

    def add_program(self, program, environment=None):
        """Copies a program of this machine, with libraries that only it can find. Gives its path inside."""
        source = shutil.which(program)
        copy = Path(shutil.copy(source, self.folder / "private"))
        listed = subprocess.run(["ldd", source], capture_output=True, text=True, env=environment, check=False).stdout
        for library in map(Path, re.findall(r"(/\S+) \(0x", listed)):
            if not (self.folder / "private" / library.name).exists():
                shutil.copy(library, self.folder / "private")
            if library.name.startswith("ld-linux"):
                output_of("patchelf", "--force-rpath", "--set-rpath", "/private", copy)
                output_of("patchelf", "--set-interpreter", f"/private/{library.name}", copy)
        return f"/private/{copy.name}"

    def launcher(self):
        steps = ["mount --rbind /proc proc"] * self.has_proc
        if self.machine:
            rule = f":arm:M:18:{PROCESSORS[self.machine][1]}::{self.emulator}:"
            # Since Linux 6.7, a user namespace has rules of its own. Before that, this mount is refused.
            steps += ["mount -t binfmt_misc none binfmt", f"printf %s '{rule}' >binfmt/register"]
        return launcher_into(self.folder, steps)


def launcher_into(folder, mounts):
    steps = [f"cd {shlex.quote(str(folder))}", "mkdir -p dev proc tmp", *mounts]
    steps += [f": >dev/{name} && mount --bind /dev/{name} dev/{name}" for name in ("null", "zero", "urandom")]
    steps += ['exec env -i PATH=/bin:/usr/bin HOME=/ "$(command -v unshare)" --root=. "$@"']
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", " && ".join(steps), "sh"]
