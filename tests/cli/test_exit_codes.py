"""Exit 0 means that everything was checked and compared, and whatever was left out is said."""

import shlex

import numpy as np
import pytest
from conftest import RELU, validate
from made_up_runs import failed, timed, write_run

WRONG = "dst[i] = src[i];"


@pytest.mark.parametrize(
    ("body", "kind", "code"),
    [
        (WRONG, None, 0),
        ("syntax error", None, 1),
        ("dst[i] = fmax(src[i], 0.0f); dst[n] = 0;", None, 1),
        ("syntax error", "build_error", 0),
        (WRONG, "build_error", 1),
    ],
)
def test_a_known_failure_covers_one_kind_of_fault(project, body, kind, code):
    project.opencl("mine", body)
    known = [{"id": "*/mine", "reason": "known"} | ({"kind": kind} if kind else {})]
    validate(known, "known-failures")
    run = project.check("--known-failures", project.write("known.json", known))
    assert (run.code, "ANOTHER FAULT" in run.out, "known_failure" in run.results[0]) == (code, code == 1, code == 0)


def test_no_kernel_passes_without_a_probe(project):
    project.opencl("right")
    # The probes would find the size in a plain comparison.
    project.opencl("unprobed", local=["64 + 1000000 * round(tanh(abs(3 * dst.size - 56448)))"])
    case = RELU | {"shape": [18816]}
    run = project.check(cases=[case])
    assert (run.code, run.verdicts()) == (3, ["pass", ("skipped", "unchecked")])
    project.opencl("unprobed", supports={"dtype": "f32", "shape": [18816]})
    run = project.check(cases=[case])
    assert (run.code, "some_probes left out" in run.out) == (0, True)


def test_one_device_does_not_stand_in_for_another_that_refuses_a_case(project):
    project.neon("mine")
    project.opencl("narrow", local=["dst.size == 18816 ? 1000000 : 1"])
    run = project.check(cases=[RELU | {"shape": [[64], [18816]]}])
    assert (run.code, "18816/relu on opencl" in run.err) == (3, True)


def test_checks_that_were_left_out_are_in_the_result_and_the_summary(project):
    project.opencl("exact", local=[4], exact_global=True)
    run = project.check()
    assert (run.code, "some_probes left out" in run.out) == (0, True)
    assert "does not divide" in run.results[0]["checked"]["some_probes"]
    project.kernels.clear()
    project.neon("mine")
    run = project.check("--sanitize", "--device", "neon:cortex-a53", cases=[RELU | {"shape": [1, 512, 512, 64]}])
    for check in ("oclgrind", "full_size", "other_inputs"):
        assert run.results[0]["checked"][check].startswith("left out: ")
        assert f"{check} left out" in run.out


def test_values_that_requires_drops_are_named(project):
    project.opencl("mine", parameters={"vec_size": [4]}, requires=["16 % vec_size == 0"])
    run = project.check(cases=[RELU | {"parameters": {"vec_size": [4, 3, 32]}}])
    (line,) = run.document["run"]["left_out"]
    assert (run.code, line in run.out) == (0, True)
    assert all(word in line for word in ("vec_size", "3", "32", "16 % vec_size"))


def test_failures_that_differ_are_printed_apart(project):
    project.neon("mine", "raise(X == 1 ? SIGSEGV : SIGILL);", parameters={"x": [1, 2, 3]})
    run = project.check()
    assert (run.out.count("CRASH"), run.out.count("and 1 more in the same way")) == (2, 1)


def write_relu_graph(project):
    nodes = [{"op": "RELU", "inputs": ["x"], "outputs": ["y"]}]
    project.write("graph.json", {"tensors": {"x": {"shape": [4]}}, "inputs": ["x"], "outputs": ["y"], "nodes": nodes})


def test_a_graph_in_which_no_kernel_ran_is_unchecked(project):
    write_relu_graph(project)
    assert project.fuselab("graph", "graph.json", "--fallback", "activation").code == 3
    project.environment["FUSELAB_FALLBACK"] = "activation"
    run = project.fuselab("graph", "graph.json")
    assert (run.code, "FUSELAB_FALLBACK" in run.err) == (3, True)


def test_a_graph_gives_a_kernel_only_values_in_its_range(project):
    write_relu_graph(project)
    arguments = ["graph", "graph.json", "--kernels", "mine.json", "--inputs", "x=x.npy", "-o", "results.json"]
    project.opencl("mine", "dst[i] = clamp(src[i], 0.0f, 1.0f);", range=[-1, 1])
    np.save(project.folder / "x.npy", np.float32([-1, 0.25, 0.5, 5]))
    run = project.fuselab(*arguments)
    assert (run.code, "outside the kernel's range" in run.err) == (3, True)
    np.save(project.folder / "x.npy", np.float32([-1, 0.25, 0.5, 1]))
    assert project.fuselab(*arguments).code == 0
    project.opencl("mine", WRONG, range=[-1, 1])
    command = project.fuselab(*arguments).results[0]["reproduce"]
    assert project.fuselab(*shlex.split(command)[1:]).code == 1


def untimed(size):
    return {key: value for key, value in timed(size, 1).items() if key != "timing"}


@pytest.mark.parametrize(
    ("base", "new"),
    [
        ([untimed(1)], [timed(1, 1000)]),
        ([timed(1, 1000)], [untimed(1)]),
        ([failed(1), timed(2, 1000)], [timed(1, 2800), timed(2, 1000)]),
        ([], [timed(1, 1000)]),
    ],
)
def test_a_time_that_was_not_compared_is_no_pass(project, base, new):
    run = project.fuselab("compare", write_run(project, "base.json", base), write_run(project, "new.json", new))
    assert (run.code, "No verdict" in run.out) == (3, True)


def test_a_baseline_matches_whatever_the_manifests_order_or_name(project):
    slow = "for (volatile int i = 0; i < 5000; ++i) {}"
    project.neon("mine", parameters={"x": [1], "y": [2]})
    assert project.fuselab("run", project.config(), "-o", "base.json").code == 0
    assert project.fuselab("check", "config.json", "-o", "checked.json").code == 0
    project.neon("mine", slow, parameters={"y": [2], "x": [1]})
    run = project.run("--baseline", "base.json")
    assert (run.code, "1 slower" in run.out, "vanished" in run.out) == (1, True, False)
    assert run.results[0]["id"].endswith("/y=2,x=1")
    assert project.run("--baseline", "checked.json").code == 3
    project.kernels.clear()
    project.neon("renamed", slow)
    assert project.run("--baseline", "base.json").code == 1


def test_a_case_whose_fastest_variant_has_gone_is_slower(project):
    results = [timed(1, 3000, unit="instructions"), timed(1, 1000, unit="instructions", vec_size=8)]
    files = write_run(project, "base.json", results), write_run(project, "new.json", results[:1])
    assert project.fuselab("compare", *files).code == 1


def test_a_folder_gives_each_variants_last_good_time(project):
    def counted(size, cost):
        return timed(size, cost, unit="instructions")

    write_run(project, "runs/c.json", [counted(1, 3000), counted(2, 1000), counted(3, 1000)], day=1)
    write_run(project, "runs/b.json", [counted(1, 1000), counted(2, 1000)], day=2)
    write_run(project, "runs/a.json", [failed(1), counted(2, 1000)], day=3)
    write_run(project, "runs/part.json", [counted(2, 1000)], day=3)
    write_run(project, "runs/other.json", [counted(9, 1000)], day=3, configs=["other.json"])
    for cost, code in ((1000, 0), (2800, 1)):
        write_run(project, "runs/new.json", [counted(1, cost), counted(2, 1000)], day=4)
        assert project.fuselab("compare", "runs", "runs/new.json").code == code


@pytest.mark.parametrize(("threshold", "code"), [("0.5", 2), ("0.5%", 1), ("1", 1), ("50", 0), ("0", 1)])
def test_a_threshold_is_a_percentage(project, threshold, code):
    files = [write_run(project, f"{cost}.json", [timed(1, cost, unit="instructions")]) for cost in (1000, 1200)]
    assert project.fuselab("compare", *files, "--threshold", threshold).code == code
