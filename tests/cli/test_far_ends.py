"""Far ends with other C libraries, little memory or bad disks, and --adb with a mock of adb."""

import shlex
import subprocess
from pathlib import Path

import pytest
from conftest import FUSELAB, RELU
from far_ends import MODEL, USES_LIBRARIES, Root, add_neon_kernels, put_on_path, skip_unless_it_runs, verdicts

FEW_PROBES = {"supports": {"dtype": ["f32"], "shape": [RELU["shape"]]}}

SMALL_MEMORY = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>
long sysconf(int name) {
  long (*real)(int) = dlsym(RTLD_NEXT, "sysconf");
  return name == _SC_PHYS_PAGES ? (MEBIBYTES << 20) / real(_SC_PAGESIZE) : real(name);
}"""


def mock_adb(project, listing, shell='echo "Model $serial"'):
    script = f"""[ "$1" != devices ] || exec printf '* daemon started\\nList of devices attached\\n{listing}\\n'
serial=$2; shift 3; [ "$1" != -T ] || shift
{shell}"""
    put_on_path(project, "adb", script)
    project.environment.pop("ANDROID_SERIAL", None)


def test_a_phone_with_no_c_library_gives_the_local_verdicts(project, tmp_path):
    root = Root(tmp_path / "root")
    skip_unless_it_runs(root.launcher())
    mock_adb(project, r"A1\tdevice\nB2\toffline", f'exec {shlex.join(root.launcher())} sh -c "$*"')
    add_neon_kernels(project, **FEW_PROBES)
    project.kernel("libraries.cpp", USES_LIBRARIES, options=["-fopenmp"], **FEW_PROBES)
    local, phone = project.check(), project.check("--adb", "A1")
    assert [result["status"] for result in phone.results].count("pass") == 2, phone.out + phone.err
    assert verdicts(phone.results) == verdicts(local.results)
    (device,) = phone.document["devices"]
    assert (device["id"], device["key"].endswith(f" in {MODEL}")) == ("neon", True)
    assert "--adb A1" in phone.out
    assert list(root.folder.glob("data/local/tmp/fuselab/workers/libraries-*/libc.so.6"))
    listed = project.fuselab("devices", "--adb", "A1")
    assert (listed.code, "--opencl-worker" in listed.err, "pocl" in listed.err) == (0, True, False)


def test_a_kernel_that_cannot_be_loaded_from_memory_is_loaded_from_a_file(project, tmp_path):
    # Without /proc, no file in memory can be opened by name.
    root = Root(tmp_path / "root", has_proc=False)
    skip_unless_it_runs(root.launcher())
    project.neon("right", **FEW_PROBES)
    run = project.check("--via", shlex.join(root.launcher()))
    assert (run.verdicts(), list((root.folder / "tmp").iterdir())) == (["pass"], []), run.err


@pytest.mark.parametrize(
    ("listing", "serial", "code", "words"),
    [
        ("", [], 3, "adb finds no device"),
        (r"A1\tdevice\nB2\tunauthorized", [], 2, "A1 (Model A1), B2 (unauthorized)"),
        (r"A1\tunauthorized", [], 3, "allow USB debugging"),
        (r"A1\tdevice\nB2\toffline", ["B2"], 3, "adb lists B2 as offline"),
        (r"A1\tno permissions (user in plugdev group)", [], 3, "udev rule"),
        (r"A1\tdevice", ["C3"], 3, "no device C3; it has A1 (Model A1)"),
    ],
)
def test_a_phone_that_is_not_ready_is_named(project, listing, serial, code, words):
    mock_adb(project, listing)
    project.neon("right")
    for run in (project.fuselab("devices", "--adb", *serial), project.check("--adb", *serial)):
        assert (run.code, words in run.err) == (code, True), run.err


def counting_launcher(project, setup="true"):
    """Each connection adds a line to the file `connections`."""
    script = f'echo >>connections; {setup} && exec env XDG_CACHE_HOME="$PWD/far" "$@"'
    (project.folder / "far").mkdir()
    return ["sh", "-c", script, "sh"]


@pytest.mark.parametrize("backend", ["opencl", "neon"])
@pytest.mark.parametrize(
    ("mount", "words"), [("noexec", "mounted noexec"), ("ro", "cannot be written"), ("size=64k", "is the disk full")]
)
def test_a_folder_that_cannot_hold_a_worker_is_named_at_once(project, backend, mount, words):
    namespace = ["unshare", "--map-root-user", "--mount"]
    skip_unless_it_runs(namespace)
    getattr(project, backend)("right")
    run = project.check("--via", shlex.join(namespace + counting_launcher(project, f"mount -t tmpfs -o {mount} x far")))
    assert (run.code, words in run.err, "apt-get" in run.err) == (3, True, False), run.err
    assert len((project.folder / "connections").read_text()) <= 2


def test_a_users_worker_is_used_and_a_wrong_one_is_named_at_once(project):
    project.opencl("right", **FEW_PROBES)
    far = ("--via", shlex.join(counting_launcher(project)), "--opencl-worker")
    run = project.check(*far, "/bin/false")
    assert (run.code, "the worker does not start" in run.err, "apt-get" in run.err) == (3, True, False), run.err
    assert len((project.folder / "connections").read_text()) == 2
    worker = Path(FUSELAB).with_name("fuselab-worker")
    assert project.check(*far, worker).verdicts() == ["pass"]
    assert [project.check(*far, file).code for file in ("right.cl", "absent")] == [2, 2]
    assert project.check("--opencl-worker", worker).code == 2


def test_the_drivers_own_memory_does_not_count_against_a_kernel(project, tmp_path):
    # With half of a 512 MB board's memory, the code of PoCL's compiler alone is past a launch's limit.
    source = project.write("small.c", SMALL_MEMORY)
    subprocess.run(["cc", "-shared", "-fPIC", "-DMEBIBYTES=256", source, "-o", tmp_path / "small.so"], check=True)
    project.opencl("right", **FEW_PROBES)
    run = project.check(
        "--cache-dir", "cache", "--via", f"env LD_PRELOAD={tmp_path}/small.so XDG_CACHE_HOME={tmp_path}"
    )
    assert run.verdicts() == ["pass"], run.out + run.err
