"""Trouble with the cache, the disk, the compiler or the driver is not blamed on a kernel."""

import json
import resource
import shlex
import subprocess

import pytest
from conftest import FUSELAB, RELU

FEW_PROBES = {"supports": {"dtype": ["f32"], "shape": [RELU["shape"]]}}

# A mock that stands between the worker and the real driver.
DRIVER = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#define REAL(f) ((__typeof__(&f))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #f))
static int fails(const char* what) { return getenv("FAILS") && !strcmp(getenv("FAILS"), what); }
int clBuildProgram(void* a, unsigned b, void* c, void* d, void* e, void* f) {
  return fails("build") ? -11 : REAL(clBuildProgram)(a, b, c, d, e, f);
}
int clEnqueueNDRangeKernel(void* a, void* b, unsigned c, void* d, void* e, void* f, unsigned g, void* h, void* i) {
  return fails("launch") ? -5 : REAL(clEnqueueNDRangeKernel)(a, b, c, d, e, f, g, h, i);
}
/* A binary starts with the driver's release, and no other release takes it. */
int clGetProgramInfo(void* program, unsigned name, size_t room, char** out, size_t* size) {
  char* rest = name == 0x1166 ? *out + 1 : 0;
  if (rest) **out = *getenv("RELEASE");
  int code = REAL(clGetProgramInfo)(program, name, room, rest ? &rest : out, size);
  if (name == 0x1165 && out) ++*out;
  return code;
}
void* clCreateProgramWithBinary(void* a, unsigned b, void* c, size_t* size, char** binary, void* d, int* code) {
  if (**binary != *getenv("RELEASE")) return *code = -42, NULL;
  return REAL(clCreateProgramWithBinary)(a, b, c, &(size_t){*size - 1}, &(char*){*binary + 1}, d, code);
}
"""


@pytest.fixture
def mock_driver(project):
    library = project.folder.parent / "driver.so"
    subprocess.run(["cc", "-shared", "-fPIC", project.write("driver.c", DRIVER), "-o", library], check=True)
    project.environment |= {"LD_PRELOAD": str(library), "RELEASE": "1", "XDG_CACHE_HOME": str(project.folder / "xdg")}


def damage(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:20])


@pytest.mark.parametrize("far", [[], ["--via", "env"]])
def test_a_damaged_driver_cache_heals(project, far):
    project.environment["XDG_CACHE_HOME"] = str(project.folder / "xdg")
    cache = project.folder / "xdg" / "fuselab"
    project.opencl("right", **FEW_PROBES)
    project.opencl("wrong", "dst[i] = src[i];", **FEW_PROBES)
    verdicts = ["pass", ("fail", "mismatch")]
    assert project.run(*far).verdicts() == verdicts
    damage(cache / "pocl")
    mine = project.write("xdg/fuselab/pocl/README", "not the driver's")
    assert project.run(*far).verdicts() == verdicts
    assert not [file for file in (cache / "pocl").rglob("*.so") if file.stat().st_size == 20]
    assert (project.check(*far).verdicts(), mine.exists()) == (verdicts, True)


def test_runs_that_share_a_damaged_cache_all_pass(project):
    project.opencl("right", **FEW_PROBES)
    assert project.check("--cache-dir", "cache").code == 0
    damage(project.folder / "cache" / "pocl")
    runs = [project.start("check", "config.json", "--cache-dir", "cache", "-o", f"{name}.json") for name in "abc"]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0] * 3


@pytest.mark.usefixtures("mock_driver")
def test_a_binary_that_the_driver_refuses_is_built_anew(project):
    project.opencl("right", parameters={"unroll": [1, 2]}, **FEW_PROBES)
    for release in "122":
        project.environment["RELEASE"] = release
        assert project.check("--jobs", 1).verdicts() == ["pass"] * 2


@pytest.mark.usefixtures("mock_driver")
@pytest.mark.parametrize("step", ["build", "launch"])
def test_a_driver_that_fails_on_every_kernel_is_named(project, step):
    project.environment["FAILS"] = step
    project.opencl("right", **FEW_PROBES)
    run = project.check()
    assert (run.code, run.document.get("results", []), "even a trivial kernel" in run.out + run.err) == (3, [], True)


@pytest.mark.parametrize(
    ("trouble", "code"),
    [
        ("kill -9 $$", 3),
        ("echo 'g++: fatal error: Killed signal terminated program cc1'; exit 1", 3),
        ("exit 1", 3),
        ("mkdir once && kill -9 $$", 0),
    ],
)
def test_a_compiler_in_trouble_gives_no_build_error(project, trouble, code):
    script = f'#!/bin/sh\ncase "$*" in *-shared*) {trouble};; esac\nexec aarch64-linux-gnu-g++ "$@"'
    project.write("cxx", script).chmod(0o755)
    project.neon("right", **FEW_PROBES)
    run = project.check("--cxx", "./cxx", "--cache-dir", "cache")
    assert (run.code, [result["status"] for result in run.document.get("results", [])]) == (
        code,
        ["pass"] * (code == 0),
    )


def statuses(project):
    file = project.folder / "out.json"
    return [result["status"] for result in json.loads(file.read_text())["results"]] if file.exists() else []


@pytest.mark.parametrize("backend", ["opencl", "neon"])
@pytest.mark.parametrize(
    ("mount", "folders", "codes"),
    [
        ("size=8k", ["cache"], {"opencl": 0, "neon": 0}),
        ("ro", ["cache"], {"opencl": 0, "neon": 0}),
        ("size=8k", ["tmp"], {"opencl": 3, "neon": 3}),
        ("size=8k", ["cache", "tmp"], {"opencl": 3, "neon": 3}),
        ("ro", ["cache", "tmp"], {"opencl": 3, "neon": 3}),
    ],
)
def test_a_full_or_read_only_disk_gives_the_verdict_or_none(project, backend, mount, folders, codes):
    for folder in ("cache", "tmp"):
        (project.folder / folder).mkdir()
    script = "".join(f"mount -t tmpfs -o {mount} none {folder} && " for folder in folders) + 'exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*launcher, "true"], cwd=project.folder, check=False).returncode != 0:
        pytest.skip("mount namespaces are not permitted")
    getattr(project, backend)("right", **FEW_PROBES)
    command = [*launcher, FUSELAB, "check", project.config(), "--cache-dir", "cache", "-o", "out.json"]
    environment = project.environment | {"TMPDIR": str(project.folder / "tmp")}
    run = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True, check=False)
    assert (run.returncode, statuses(project)) == (codes[backend], ["pass"] * (codes[backend] == 0)), shlex.join(
        [run.stdout, run.stderr]
    )


@pytest.mark.parametrize("backend", ["opencl", "neon"])
def test_a_limit_on_file_sizes_gives_no_verdict(project, backend):
    getattr(project, backend)("right", **FEW_PROBES)
    arguments = ("check", project.config(), "--cache-dir", "cache", "-o", "out.json")
    run = project.start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)))
    printed = run.communicate()
    assert (run.returncode, statuses(project)) == (3, []), printed


def test_quoted_source_is_not_taken_for_trouble(project):
    project.neon("broken", 'puts("No space left on device") oops;')
    assert project.check().verdicts() == [("build_error", "compile")]


def test_a_linkers_error_keeps_the_symbol(project):
    chatter = "".join(f"#warning number {number}\n" for number in range(9))
    project.neon("unlinked", f"\n{chatter}void nowhere(void); nowhere();")
    run = project.check()
    assert run.verdicts() == [("build_error", "compile")]
    assert "undefined reference to `nowhere'" in run.results[0]["fault"]["message"]
    assert "`nowhere'" in run.out
