"""Whatever a kernel does, it costs only its own result, and leaves no process behind."""

import json
import signal
from pathlib import Path

import pytest
from conftest import RELU, wait_until

FOREVER = "for (;;) dst[i] = ((volatile global float*)src)[i];"


def processes_in(folder):
    """Those that run in the test's own folder, as everything that fuselab starts there does."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == folder:
                found.append(process.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("first", "verdict", "words"),
    [
        ('puts("chatter"); fputs("more", stderr); getchar();', "pass", ""),
        ('fputs("giving up", stderr); exit(0);', ("crash", "exit"), "giving up"),
        ("*(volatile int*)8 = 1;", ("crash", "signal"), "SIGSEGV"),
        ("raise(SIGKILL);", ("crash", "signal"), "SIGKILL"),
        (
            "for (;;) { char* p = malloc(1 << 26); memset(p, 1, 1 << 26); dst[0] = *(volatile char*)p; }",
            ("crash", "memory"),
            "",
        ),
        ("static int once; if (!once++ && fork() == 0) { setsid(); for (;;) pause(); }", "pass", ""),
    ],
)
def test_an_unruly_neon_kernel_costs_only_its_own_result(project, first, verdict, words):
    project.neon("unruly", first)
    project.neon("right")
    run = project.check("--jobs", "1")
    assert run.verdicts() == [verdict, "pass"]
    assert words in run.out
    assert not processes_in(project.folder)


def test_an_unruly_opencl_kernel_costs_only_its_own_result(project):
    project.opencl("prints", 'if (i == 0) printf("chatter %d\\n", n); dst[i] = fmax(src[i], 0.0f);')
    project.opencl("wild", "dst[i + (1L << 44)] = 1;")
    project.opencl("right")
    assert project.check("--jobs", "1").verdicts() == ["pass", ("crash", "signal"), "pass"]
    assert not processes_in(project.folder)


def test_a_hang_is_a_timeout(project):
    project.opencl("hangs", FOREVER)
    project.neon("spins", "for (;;) {}")
    project.neon("right")
    run = project.check("--timeout", "8")
    assert (run.code, run.verdicts()) == (1, [("timeout", "timeout")] * 2 + ["pass"])
    assert not processes_in(project.folder)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_what_it_finished(project, ending):
    project.opencl("right")
    project.neon("spins", "for (;;) {}")
    process = project.start("check", project.config(RELU), "-o", "out.json", "--timeout", "600")
    journal = project.folder / "out.json.journal"
    wait_until(lambda: journal.exists() and journal.read_text())
    process.send_signal(ending)
    process.communicate()
    wait_until(lambda: not processes_in(project.folder))
    if ending == signal.SIGKILL:
        assert json.loads(journal.read_text())["status"] == "pass"
        return
    document = json.loads((project.folder / "out.json").read_text())
    assert (process.returncode, document["run"]["complete"], journal.exists()) == (130, False, False)
    assert [result["status"] for result in document["results"]] == ["pass"]


def test_a_kernel_that_needs_256_bytes_of_alignment_keeps_its_guard_pages(project):
    aligned = "if ((size_t)src % 256 != 0) abort();"
    project.neon("right", aligned)
    project.neon("stray", aligned + "*(volatile const float*)&src[n + 100];")
    run = project.check()
    assert run.verdicts() == ["pass", ("fail", "out_of_bounds")]
    assert "guard_pages" not in json.dumps(run.results[0])


def test_guard_pages_that_no_alignment_makes_usable_are_left_out_aloud(project):
    project.neon("fussy", "if ((size_t)src % 4096 == 0 && n < 64) abort();")
    run = project.check()
    assert run.verdicts() == ["pass"]
    assert "left out: next to them the kernel was killed by SIGABRT" in json.dumps(run.results[0])
