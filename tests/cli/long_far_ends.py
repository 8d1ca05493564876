"""Debian's adbd, roots with musl and with an old glibc, and workers from other toolchains."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import conftest
import pytest
from conftest import FUSELAB, RELU, ROOT, descendants, kill_all, wait_until
from far_ends import (
    MODEL,
    USES_LIBRARIES,
    Root,
    add_neon_kernels,
    launcher_into,
    output_of,
    put_on_path,
    verdicts,
    write_script,
)

KEPT = Path(FUSELAB).parent / "far-ends"
SERIAL = "127.0.0.1:5555"

NO_VSOCK = """#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
__attribute__((constructor)) static void spare_the_shells(void) { unsetenv("LD_PRELOAD"); }
int socket(int domain, int type, int protocol) {
  return domain == AF_VSOCK ? (errno = EAFNOSUPPORT, -1) : syscall(SYS_socket, domain, type, protocol);
}"""

# An old LLVM has no name for a new processor, and its PoCL then builds nothing.
OLD_CPU_NAME = """struct Name { const char* text; long length; };
struct Name _ZN4llvm3sys14getHostCPUNameEv(void) { return (struct Name){"haswell", 7}; }"""


def unpacked(name, release, *packages, options=()):
    """The packages and what they need, unpacked and not installed, so that no service starts."""
    if not (KEPT / name).exists():
        part = KEPT / f"{name}.part"
        shutil.rmtree(part, ignore_errors=True)
        KEPT.mkdir(exist_ok=True)
        output_of("mmdebstrap", "--variant=extract", f"--include={','.join(packages)}", release, part, *options)
        part.rename(KEPT / name)
    return KEPT / name


def require_local_verdicts(project, *far, passes):
    local, there = project.check(), project.check(*far)
    assert [result["status"] for result in there.results].count("pass") == passes, there.out + there.err
    assert (there.code, verdicts(there.results)) == (1, verdicts(local.results))
    return there


class Phone:
    """Debian's adbd lets anybody in, on every interface and on vsock, which no network namespace confines. So it
    and all of adb run in a namespace that has only loopback, with vsock refused and adb's scans turned off."""

    def __init__(self, project, folder, stack):
        self.stack = stack
        backports = "deb http://deb.debian.org/debian bookworm-backports main"
        options = ("http://deb.debian.org/debian", backports, '--aptopt=APT::Default-Release "bookworm-backports"')
        packages = unpacked("adb", "bookworm", "adb", "adbd", options=options)
        tools = packages / "usr/lib/android-sdk/platform-tools"
        (android,) = packages.glob("usr/lib/*/android")
        libraries = f"{android}:{android.parent}"
        self.root = Root(folder / "root")
        self.program = self.root.add_program(tools / "adbd", {"LD_LIBRARY_PATH": libraries})
        preload = self.root.folder / "private/no_vsock.so"
        output_of("cc", "-shared", "-fPIC", project.write("no_vsock.c", NO_VSOCK), "-o", preload)
        # A loader passes over a preload that it cannot open, but not over a library that is needed.
        output_of("patchelf", "--add-needed", preload.name, self.root.folder / self.program[1:])

        holder = self.start("unshare", "--net", "sh", "-c", "ip link set lo up && exec sleep infinity")
        wait_until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n", 20)
        self.inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        assert output_of(*self.inside, "readlink", "/proc/self/ns/net").strip() != os.readlink("/proc/self/ns/net")
        variables = ["ADB_MDNS=0", "ADB_USB=0", "ADB_EMU=0", f"HOME={folder}", f"TMPDIR={folder}"]
        variables += [f"LD_LIBRARY_PATH={libraries}", f"LD_PRELOAD={preload}"]
        self.adb = [*self.inside, "env", "-i", *variables, str(tools / "adb")]
        put_on_path(project, "adb", f'exec {shlex.join(self.adb)} "$@"')
        project.environment.pop("ANDROID_SERIAL", None)
        self.start(*self.adb, "server", "nodaemon")
        self.wait_for_port(5037)
        self.start_adbd()

    def start(self, *command):
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(lambda: process.poll() is None and kill_all([*descendants(process.pid), process.pid]))
        return process

    def wait_for_port(self, port):
        wait_until(lambda: f":{port} " in output_of(*self.inside, "ss", "-ltn"), 20)

    def start_adbd(self):
        start = (*self.inside, *self.root.launcher(), "env", "LD_PRELOAD=/private/no_vsock.so")
        asked = (*start, "LD_BIND_NOW=1", "LD_DEBUG=bindings", self.program, "--version")
        bindings = output_of(*asked, stderr=subprocess.STDOUT, timeout=20)
        assert set(re.findall(r" to (\S+) .*symbol `socket'", bindings)) == {"/private/no_vsock.so"}
        self.adbd = self.start(*start, self.program)
        self.wait_for_port(5555)
        # It logs that it listens on vsock before it has tried to.
        files = [file for file in Path(f"/proc/{self.adbd.pid}/fd").iterdir() if file.is_socket()]
        protocols = b" ".join(os.getxattr(file, "system.sockprotoname") for file in files)
        assert (b"TCP" in protocols, b"VSOCK" in protocols) == (True, False)

    def kill_adbd(self):
        self.adbd.kill()
        self.adbd.wait()

    def connect(self, serial=SERIAL):
        output_of(*self.adb, "connect", serial)
        output_of(*self.adb, "-s", serial, "wait-for-device", timeout=20)


@pytest.fixture
def phone(project, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Phone(project, tmp_path, stack)


def test_adbd_lists_none_one_several_and_offline(project, phone):
    def listed(*serial):
        run = project.fuselab("devices", "--adb", *serial)
        return run.code, run.out + run.err

    code, text = listed()
    assert (code, "adb finds no device" in text) == (3, True), text
    phone.connect()
    code, text = listed()
    assert (code, "native" in text) == (0, True), text
    phone.connect("127.0.0.2:5555")
    code, text = listed()
    assert (code, f"{SERIAL} ({MODEL}), 127.0.0.2:5555 ({MODEL})" in text) == (2, True), text
    assert listed(SERIAL)[0] == 0
    phone.kill_adbd()
    wait_until(lambda: f"adb lists {SERIAL} as offline" in listed(SERIAL)[1], 20)


def test_adbd_gives_the_local_verdicts(project, phone):
    phone.connect()
    add_neon_kernels(project)
    project.kernel("libraries.cpp", USES_LIBRARIES, options=["-fopenmp"])
    there = require_local_verdicts(project, "--adb", passes=2)
    assert there.document["devices"][0]["key"].endswith(f" in {MODEL}")
    # The times are those of an emulator that fuselab takes for a processor.
    timed = project.run("--adb", "--filter", "right_neon")
    assert [result["timing"]["unit"] for result in timed.results] == ["ns"]


def test_adbd_may_be_killed_during_a_run(project, phone):
    phone.connect()
    project.neon("slow", first="usleep(2000);")
    project.neon("crash", first="raise(SIGSEGV);")
    local = project.check(cases=[RELU | {"shape": [[size] for size in range(30, 36)]}])
    process = project.start("check", "config.json", "-o", "phone.json", "--adb", "--jobs", 1)
    wait_until(lambda: any('"status"' in file.read_text() for file in project.folder.glob("phone.json*")))
    workers = descendants(phone.adbd.pid)
    phone.kill_adbd()
    assert (bool(workers), process.poll()) == (True, None)
    # None is left to drain the battery. One that nobody has waited for has no command line.
    wait_until(lambda: not any(command_line(pid) for pid in workers), 20)
    phone.start_adbd()
    printed = process.communicate()
    assert (process.returncode, verdicts(project.read("phone.json")["results"])) == (
        1,
        verdicts(local.results),
    ), printed


def command_line(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def test_a_root_with_busybox_and_musl_gives_the_local_counts(project, tmp_path):
    packages = unpacked("musl", "bookworm", "busybox", "musl")
    root = Root(tmp_path / "root", machine=None, busybox=packages / "bin/busybox")
    add_musl(root, packages)
    add_neon_kernels(project)
    local, there = project.run(), project.run("--via", shlex.join(root.launcher()))
    assert (there.code, verdicts(there.results)) == (1, verdicts(local.results)), there.err
    counts = [[r["timing"]["median"] for r in run.results if r["status"] == "pass"] for run in (local, there)]
    assert counts[0] == counts[1] != []


def add_musl(root, packages):
    (loader,) = packages.glob("lib/ld-musl-*")
    (library,) = packages.glob("lib/*-linux-musl/libc.so")
    (root.folder / "lib").mkdir()
    shutil.copy(library, root.folder / "lib" / loader.name)


def test_an_old_glibc_runs_its_own_driver(project):
    packages = (
        "dash",
        "coreutils",
        "findutils",
        "pocl-opencl-icd",
        "ocl-icd-libopencl1",
        "gcc",
        "libc6-dev",
        "qemu-user",
    )
    root = unpacked("old", "bullseye", *packages, options=["http://deb.debian.org/debian"])
    shutil.rmtree(root / ".cache", ignore_errors=True)
    output_of("cc", "-shared", "-nostdlib", "-fPIC", project.write("cpu.c", OLD_CPU_NAME), "-o", root / "cpu.so")
    mounts = [f"mkdir -p {name} && mount --rbind /{name} {name}" for name in ("proc", "sys")]
    launcher = [*launcher_into(root, mounts), "env", "LD_PRELOAD=/cpu.so"]
    add_neon_kernels(project)
    project.opencl("right")
    project.opencl("wrong", body="dst[i] = src[i];")
    there = require_local_verdicts(project, "--via", shlex.join(launcher), passes=2)
    assert "Portable Computing Language 1.6" in [device["driver"] for device in there.document["devices"]]


def test_a_32_bit_far_end_gives_the_verdicts_of_armv7(project, tmp_path):
    root = Root(tmp_path / "root", "armv7l")
    add_neon_kernels(project, arch="armv7")
    project.kernel("libraries.cpp", USES_LIBRARIES, options=["-fopenmp"], arch="armv7")
    local, there = project.check("--device", "neon:cortex-a7"), project.check("--via", shlex.join(root.launcher()))
    assert [result["status"] for result in there.results].count("pass") == 2, there.out + there.err
    assert verdicts(there.results) == verdicts(local.results)


def test_a_32_bit_system_under_a_64_bit_linux_gets_a_32_bit_worker_for_its_driver(project, tmp_path):
    root = Root(tmp_path / "root", "armv7l")
    write_script(root.folder / "bin/uname", "echo aarch64")
    shutil.copytree("/usr/arm-linux-gnueabihf/lib", root.folder / "lib", ignore=shutil.ignore_patterns("*.a"))
    project.opencl("right")
    assert "no OpenCL library is installed" in project.check("--via", shlex.join(root.launcher())).err
    (sent,) = root.folder.glob(".cache/fuselab/workers/*")
    assert sent.read_bytes() == Path(FUSELAB).with_name("fuselab-worker-armv7").read_bytes()


def built_worker(name, *options):
    output_of("cmake", "-S", ROOT / "packaging/worker", "-B", KEPT / name, *options)
    output_of("cmake", "--build", KEPT / name)
    return KEPT / name / "fuselab-worker"


def test_a_worker_from_clang_and_libcxx_runs_opencl(project):
    flags = "-stdlib=libc++ -Wall -Wextra -Werror"
    worker = built_worker("libc++", "-DCMAKE_CXX_COMPILER=clang++-19", f"-DCMAKE_CXX_FLAGS={flags}")
    assert "c++" not in output_of("readelf", "--dynamic", worker)
    project.opencl("right")
    project.opencl("wrong", body="dst[i] = src[i];")
    project.opencl("overrun", body="dst[i] = fmax(src[i], 0.0f); dst[n] = 0;")
    require_local_verdicts(project, "--via", "env", "--opencl-worker", worker, passes=1)


def test_a_worker_for_musl_runs_in_a_musl_root(project, tmp_path, monkeypatch):
    # Zig's C++ compiler is Clang with libc++, which it builds once for each way of optimising. Left to itself it
    # links musl statically, and so without dlopen, or against a stub whose variables all share one address.
    musl = unpacked("musl-arm64", "bookworm", "musl", options=["--architectures=arm64"])
    output_of(
        "patchelf", "--set-soname", "libc.so", "--output", KEPT / "musl.so", musl / "lib/aarch64-linux-musl/libc.so"
    )
    script = f"""cache={shlex.quote(str(KEPT))}
case " $* " in *" -c "*) ;; *) set -- "$@" "$cache/musl.so";; esac
ZIG_GLOBAL_CACHE_DIR=$cache/zig exec {shlex.quote(sys.executable)} -m ziglang c++ -target aarch64-linux-musl -O2 -s "$@"
"""
    write_script(KEPT / "musl-c++", script)
    system = ("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64")
    worker = built_worker("for-musl", *system, f"-DCMAKE_CXX_COMPILER={KEPT}/musl-c++")
    root = Root(tmp_path / "root")
    add_musl(root, musl)
    far = ("--via", shlex.join(root.launcher()))
    listed = project.fuselab("devices", *far, "--opencl-worker", worker)
    assert "no OpenCL library is installed" in listed.err

    # There is no OpenCL driver for that root, so the worker shows on NEON kernels that it works.
    add_neon_kernels(project)
    local = project.check()
    (tmp_path / "copy").mkdir()
    monkeypatch.setattr(conftest, "FUSELAB", shutil.copy(FUSELAB, tmp_path / "copy"))
    for name, target in {
        "fuselab-worker-aarch64": worker,
        "kernels": ROOT / "kernels",
        "operators": ROOT / "operators",
    }.items():
        (tmp_path / "copy" / name).symlink_to(target)
    there = project.check(*far)
    assert (there.code, verdicts(there.results)) == (1, verdicts(local.results)), there.err
