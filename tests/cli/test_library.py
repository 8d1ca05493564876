"""A table's library runs layers from C, without fuselab. long_library.py has the rest."""

import sys

import pytest
from conftest import ROOT
from libraries import NEON, QEMU, add_program, build, call, generate
from made_up_runs import timed, write_run

EXAMPLE = ROOT / "examples" / "library"
LAYERS = [
    {"op": "conv", "shape": [1, 7, 7, 576], "kernel_size": [1, 1], "out_channels": 160},
    {"op": "depthwise", "shape": [1, 7, 7, 960], "kernel_size": [3, 3], "padding": "same", "activation": "relu6"},
    {"op": "elementwise", "function": "add", "shape": [1, 7, 7, 160]},
]
KERNELS = {
    "opencl": ["conv/conv_cl", "depthwise/depthwise_cl", "elementwise/elementwise_cl"],
    "neon": ["conv/conv_nhwc_neon", "depthwise/depthwise_neon", "elementwise/elementwise_neon"],
}


@pytest.mark.parametrize("backend", ["opencl", "neon"])
def test_a_c_program_runs_three_layers(project, backend):
    is_neon = backend == "neon"
    # Claiming one shape spares the built-in kernels their probes.
    for base, case in zip(KERNELS[backend], LAYERS):
        manifest = {"extends": str(ROOT / "kernels" / f"{base}.json"), "supports": {"shape": [case["shape"]]}}
        project.kernels.append(project.write(f"{case['op']}.json", manifest).name)
    assert project.tune("--max-evals", 1, *(NEON if is_neon else ()), cases=LAYERS).code == 0
    generate(project, "library", "results.json", "--test-values", 50000)
    assert len((EXAMPLE / f"{backend}.c").read_text().splitlines()) < 40
    add_program(project, {"library": "tuned"}, EXAMPLE / f"{backend}.c")
    build(project, ".", "build", cross="library/aarch64.cmake" if is_neon else None)
    lines = call(project, sys.executable, EXAMPLE / "check.py", "library", *(QEMU if is_neon else ()), "build/program")
    assert [line.split()[1] for line in lines.splitlines()] == ["7840", "47040", "7840"]


def test_bad_requests_are_refused_and_write_nothing(project):
    write_run(project, "run.json", [timed(8, 100)])
    project.write("mine/notes.txt", "mine")
    for options, cause in (
        (["-o", "mine"], "other files"),
        (["-o", "run.json"], "needs a folder"),
        (["-o", "new", "--prefix", "9 lives"], "--prefix"),
        (["-o", "new", "--test-values", "0"], "--test-values"),
        (["-o", "new"], "the manifest of relu_cl is not here"),
    ):
        run = project.fuselab("table", "run.json", "--format", "library", *options)
        assert (run.code, cause in run.err) == (2, True), run.err
    assert project.fuselab("table", "run.json", "--prefix", "p", "-o", "new.h").code == 2
    assert sorted(file.name for file in project.folder.rglob("*")) == ["mine", "notes.txt", "run.json"]
