"""An installed fuselab, used from another folder."""

import subprocess
from pathlib import Path

import pytest
from conftest import FUSELAB, ROOT


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that no path can have been built in."""
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", Path(FUSELAB).parent, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved here")


def call(project, *command):
    return subprocess.run(command, cwd=project.folder, env=project.environment, capture_output=True, text=True)


def test_it_runs_a_shipped_config_with_its_own_kernels(prefix, project):
    assert call(project, prefix / "bin/fuselab", "--version").stdout.startswith("fuselab 0.")
    listed = call(project, prefix / "bin/fuselab", "check", "quick", "--dry-run", "--macros").stdout
    assert (str(prefix) in listed, str(ROOT) in listed) == (True, False)
    run = call(project, prefix / "bin/fuselab", "run", "quick", "--filter", "^activation/f32.*vec_size=4")
    assert (run.returncode, len(list(project.folder.glob("results/*.json")))) == (0, 1), run.stdout + run.stderr


def test_a_users_cmake_project_has_the_gate_as_a_test(prefix, project):
    project.opencl("relu")
    project.config()
    lines = ["cmake_minimum_required(VERSION 3.16)", "project(mine NONE)", "enable_testing()"]
    project.write(
        "CMakeLists.txt", "\n".join([*lines, "find_package(fuselab REQUIRED)", "fuselab_add_test(config.json)"])
    )
    assert call(project, "cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}").returncode == 0
    assert call(project, "ctest", "--test-dir", "build", "--no-tests=error").returncode == 0
    project.opencl("relu", body="dst[i] = src[i];")
    assert call(project, "ctest", "--test-dir", "build").returncode != 0


def test_the_manual_and_the_completion_know_the_options(prefix, project):
    manual = call(project, "groff", "-man", "-Tascii", "-P-cbou", "-ww", prefix / "share/man/man1/fuselab.1")
    assert (manual.stderr, "--emit-config" in manual.stdout) == ("", True)
    script = 'source "$1"; COMP_WORDS=("$2" tune --bud); COMP_CWORD=2; _fuselab "$2" --bud tune; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/fuselab"
    assert call(project, "bash", "-c", script, "bash", completion, prefix / "bin/fuselab").stdout == "--budget\n"


def test_the_cache_is_private_and_limited(project):
    project.environment["XDG_CACHE_HOME"] = str(project.folder / "cache")
    project.opencl("relu")
    project.neon("relu_neon")
    cache = project.folder / "cache" / "fuselab"

    def size_after(*options):
        assert project.check(*options).code == 0
        return sum(file.stat().st_size for file in cache.rglob("*") if file.is_file())

    assert size_after() > 10_000
    assert cache.stat().st_mode & 0o077 == 0
    assert size_after("--cache-limit", 0) < 1000
