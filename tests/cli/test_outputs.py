"""No command loses finished results, or writes over a file of another kind."""

import json
import resource
import shutil
import signal

import pytest
from conftest import RELU, SIZE_IS, wait_until
from made_up_runs import timed, write_run

TWO_SIZES = RELU | {"shape": [[5001], [5002]]}


def add_waiting_kernel(project):
    """It leaves a mark for each launch on a case, and waits on a size for as long as a file of that name is there."""
    first = f"""{SIZE_IS} if (SIZE_IS("5001") || SIZE_IS("5002")) {{
      char hold[4096]; snprintf(hold, sizeof hold, "%s/%d", "{project.folder}", n);
      FILE* marks = fopen("{project.folder / "marks"}", "a"); fprintf(marks, "%d\\n", n); fclose(marks);
      while (access(hold, F_OK) == 0) usleep(1000);
    }}"""
    project.neon("waiting", first)
    project.config(TWO_SIZES)


def start_and_wait(project, size, *arguments):
    hold, marks = project.write(str(size), ""), project.write("marks", "")
    process = project.start(*arguments, "--jobs", 1)
    wait_until(lambda: str(size) in marks.read_text())
    return process, hold


def stop_at(project, size, ending, *arguments):
    process, hold = start_and_wait(project, size, *arguments)
    process.send_signal(ending)
    process.communicate()
    hold.unlink()
    return process.returncode


@pytest.mark.parametrize("mistake", [["--device", "opencl:nvida"], ["--filter", "f23"]])
def test_a_run_that_does_nothing_leaves_earlier_results(project, mistake):
    project.opencl("mine")
    before = (project.folder / write_run(project, "out.json", [timed(1, 1000)])).read_text()
    run = project.fuselab("tune", project.config(), "-o", "out.json", *mistake)
    assert (run.code, "keeps the results" in run.out) == (3, True)
    assert (project.folder / "out.json").read_text() == before
    assert not list(project.folder.glob("*.journal*"))


def test_a_stopped_run_leaves_earlier_results_and_can_be_resumed(project):
    add_waiting_kernel(project)
    before = (project.folder / write_run(project, "out.json", [timed(1, 1000)])).read_text()
    arguments = ["tune", "config.json", "-o", "out.json"]
    assert stop_at(project, 5002, signal.SIGINT, *arguments) == 130
    assert (project.folder / "out.json").read_text() == before
    marks = project.write("marks", "")
    assert project.fuselab(*arguments, "--resume").code == 0
    assert ("5001" in marks.read_text(), len(project.read("out.json")["results"])) == (False, 2)


def test_a_rerun_without_resume_keeps_the_journal_of_a_killed_run(project):
    add_waiting_kernel(project)
    arguments = ["tune", "config.json", "-o", "out.json"]
    stop_at(project, 5002, signal.SIGKILL, *arguments)
    stop_at(project, 5001, signal.SIGINT, *arguments)
    # A power cut may leave zeros where the last lines were.
    with open(project.folder / "out.json.journal", "ab") as journal:
        journal.write(b'{"id": "cut' + bytes(100) + b"\n")
    marks = project.write("marks", "")
    assert project.fuselab(*arguments, "--resume").code == 0
    assert "5001" not in marks.read_text()
    assert [result["winner"] for result in project.read("out.json")["results"]] == [True, True]
    assert not list(project.folder.glob("*.journal*"))


def test_a_second_run_on_one_file_is_refused(project):
    add_waiting_kernel(project)
    first, hold = start_and_wait(project, 5001, "check", "config.json", "-o", "out.json")
    second = project.fuselab("check", "config.json", "-o", "out.json", "--seed", 2)
    hold.unlink()
    first.communicate()
    assert (first.returncode, second.code, "another run" in second.err) == (0, 2, True)
    assert project.read("out.json")["run"]["seed"] == 1


def test_a_journal_that_cannot_be_written_stops_the_run(project):
    project.opencl("mine", features=["cl_no_such_extension"], parameters={"x": list(range(50))})

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    process = project.start("check", project.config(), "-o", "out.json", preexec_fn=limit_files)
    _, err = process.communicate()
    assert (process.returncode != 0, "cannot write it" in err) == (True, True)
    assert (project.folder / "out.json.journal").read_text().count("\n") > 0


def test_a_longer_timeout_tries_again_on_resuming(project):
    add_waiting_kernel(project)
    assert project.check(cases=[TWO_SIZES]).code == 0
    hold = project.write("5002", "")
    assert project.check("--timeout", 3, cases=[TWO_SIZES]).verdicts() == ["pass", ("timeout", "timeout")]
    hold.unlink()
    assert project.check("--timeout", 3, "--resume", cases=[TWO_SIZES]).code == 1
    assert project.check("--timeout", 60, "--resume", cases=[TWO_SIZES]).verdicts() == ["pass", "pass"]


def test_another_compiler_checks_again_on_resuming(project):
    def install_compiler(version, flags):
        cxx = shutil.which("aarch64-linux-gnu-g++")
        script = f'#!/bin/sh\n[ "$1" = --version ] && exec echo g++ {version}\nexec {cxx} {flags} "$@"\n'
        project.write("cxx", script).chmod(0o755)

    project.neon("mine", "n -= LOST;")
    install_compiler(1, "-DLOST=0")
    assert project.check("--cxx", "./cxx").code == 0
    install_compiler(2, "-DLOST=1")
    assert project.check("--cxx", "./cxx", "--resume").code == 1


WRITERS = [
    "check config.json -o",
    "check config.json -o out.json --junit",
    "tune --replay cache.json -o",
    "table run.json -o",
    "table run.json --format csv -o",
    "table run.json --format header -o",
    "compare run.json run.json --format table -o",
    "compare run.json run.json --format markdown -o",
    "compare run.json run.json --format json -o",
    "report run.json -o",
    *(f"export run.json --format {form} -o" for form in ("gbench", "github-benchmark", "t4", "kernel-tuner", "csv")),
    "export run.json --format junit -o",
    "graph graph.json --dry-run -o",
    "graph graph.json --dry-run --dot",
    "graph graph.json --emit-config",
]


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_replaces_only_its_own_kind(project, command):
    project.opencl("mine")
    project.config()
    write_run(project, "run.json", [timed(1, 1000)])
    project.write("cache.json", {"tune_params_keys": ["a"], "cache": {"1": {"a": 1, "time": 1.0}}})
    nodes = [{"op": "RELU", "inputs": ["x"], "outputs": ["y"]}]
    project.write("graph.json", {"tensors": {"x": {"shape": [4]}}, "inputs": ["x"], "outputs": ["y"], "nodes": nodes})
    others = [project.write("my.h", "#define GAIN 1\n"), project.folder / "mine.json"]
    others.append(project.write("typed.json", {"name": "typed", "cases": [RELU]}))
    if command not in ("check config.json -o", "tune --replay cache.json -o"):
        others.append(project.folder / write_run(project, "other.json", [timed(2, 1000)]))
    for file in others:
        before = file.read_text()
        run = project.fuselab(*command.split(), file.name)
        assert (run.code, file.name in run.err, file.read_text()) == (2, True, before)
    project.write("own", "")
    assert [project.fuselab(*command.split(), "own").code for _ in range(2)] == [0, 0]


def test_standard_output_is_added_to_and_its_loss_is_an_error(project):
    write_run(project, "run.json", [timed(1, 1000)])
    log = project.write("log", "earlier\n")
    with open(log, "a") as file:
        assert project.start("export", "run.json", "--format", "csv", "-o", "/dev/stdout", stdout=file).wait() == 0
    assert [line.split(",")[0] for line in log.read_text().splitlines()[:2]] == ["earlier", "id"]
    with open("/dev/full", "w") as full:
        assert project.start("compare", "run.json", "run.json", "--format", "markdown", stdout=full).wait() == 3


def test_an_incomplete_merge_leaves_another_run(project):
    shard = {"index": 1, "count": 2, "work": "same", "duties": []}
    write_run(project, "shard.json", [timed(1, 1000)], shard=shard)
    before = (project.folder / write_run(project, "out.json", [timed(2, 1000)])).read_text()
    assert project.fuselab("merge", "shard.json", "-o", "out.json").code == 3
    assert (project.folder / "out.json").read_text() == before


def test_a_report_passes_over_other_files_in_a_folder(project):
    write_run(project, "runs/run.json", [timed(1, 1000)])
    for form in ("gbench", "github-benchmark", "t4", "kernel-tuner"):
        assert project.fuselab("export", "runs/run.json", "--format", form, "-o", f"runs/{form}.json").code == 0
    project.write("runs/notes.json", json.dumps({"mine": 1}))
    run = project.fuselab("report", "runs", "-o", "report.html")
    assert (run.code, "1 run" in run.out, run.err.count("passed over")) == (0, True, 1)
    project.write("runs/cut.json", (project.folder / "runs/run.json").read_text()[:300])
    assert project.fuselab("report", "runs", "-o", "report.html").code == 2
