"""Builds and runs generated libraries."""

import subprocess

STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Werror"
NEON = ("--device", "neon:neoverse-n1")
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def call(project, *command):
    done = subprocess.run(
        list(map(str, command)), cwd=project.folder, env=project.environment, capture_output=True, text=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def generate(project, folder, *arguments):
    run = project.fuselab("table", *arguments, "--format", "library", "-o", folder)
    assert (run.code, run.err) == (0, "")


def build(project, source, folder, *options, cross=None):
    """Without optimisation, which takes far longer. The kernels have their own flags."""
    toolchain = ["--toolchain", project.folder / cross] if cross else []
    call(project, "cmake", "-S", source, "-B", folder, "-DCMAKE_BUILD_TYPE=None", *toolchain, *options)
    call(project, "cmake", "--build", folder, "--parallel", 2)


def add_program(project, libraries, source):
    """A user's project, with a program in C."""
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(user C CXX)"]
    lines += [f"add_subdirectory({folder})" for folder in libraries]
    lines += [f'add_executable(program "{source}")', f"target_compile_options(program PRIVATE -std=c99 {STRICT})"]
    lines += ["target_compile_definitions(program PRIVATE CL_TARGET_OPENCL_VERSION=120)"]
    lines += [f"target_link_libraries(program {prefix}_library)" for prefix in libraries.values()]
    project.write("CMakeLists.txt", "\n".join(lines))
