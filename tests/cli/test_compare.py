"""Verdicts on two runs, and results in other tools' formats."""

import csv
import json
import subprocess
from xml.etree import ElementTree

import pytest
from made_up_runs import HOSTILE, export, failed, timed, write_run

SIZES = range(1, 21)
BASE = [timed(size, 100_000) for size in SIZES]


def compare(project, new, *options, base=BASE, **about):
    files = write_run(project, "base.json", base), write_run(project, "new.json", new, **about)
    run = project.fuselab("compare", *files, "--format", "json", *options)
    return run.code, json.loads(run.out) if run.out else run.err


@pytest.mark.parametrize(
    ("cost", "options", "verdict", "code"),
    [
        (120_000, [], "slower", 1),
        (80_000, [], "faster", 0),
        (100_500, [], "same", 0),
        (104_500, [], "inconclusive", 0),
        (120_000, ["--threshold", "30%"], "same", 0),
    ],
)
def test_a_verdict_needs_both_size_and_evidence(project, cost, options, verdict, code):
    found, comparison = compare(project, [timed(1, cost, source="b"), *BASE[1:]], *options)
    first = next(result for result in comparison["results"] if result["id"] == BASE[0]["id"])
    assert (found, first["verdict"]) == (code, verdict)
    assert first["interval"][0] < cost / 100_000 < first["interval"][1]


@pytest.mark.parametrize(("cost", "code"), [(108_000, 0), (150_000, 1)])
def test_drift_is_allowed_for_but_hides_no_large_change(project, cost, code):
    assert compare(project, [timed(size, cost) for size in SIZES])[0] == code


def on_a_cpu(cost, share, compute=30_000, memory=100_000, source="a"):
    result = timed(1, cost, source=source)
    count = len(result["timing"]["samples"])
    yardsticks = {"compute": [compute] * count, "memory": [memory] * count}
    result["timing"] |= {"share_of_copy_rate": share, "yardsticks": yardsticks}
    return [result]


@pytest.mark.parametrize(
    ("share", "cost", "machine", "code"),
    [
        (0.05, 1_250_000, {"compute": 37_500}, 0),
        (0.05, 1_250_000, {"memory": 125_000}, 1),
        (0.05, 1_000_000, {"compute": 24_000}, 1),
        (1.0, 1_250_000, {"memory": 130_000}, 0),
        (1.0, 1_250_000, {}, 1),
        (1.0, 1_000_000, {"memory": 77_000}, 1),
    ],
)
def test_a_kernel_is_judged_by_the_yardstick_that_it_follows(project, share, cost, machine, code):
    new = on_a_cpu(cost, share, source="b", **machine)
    assert compare(project, new, base=on_a_cpu(1_000_000, share))[0] == code


def test_counts_compare_exactly_and_never_with_times(project):
    counts = [timed(1, 1000, unit="instructions")]
    assert compare(project, counts, base=counts)[0] == 0
    assert compare(project, [timed(1, 1001, unit="instructions")], base=counts)[0] == 1
    code, message = compare(project, counts)
    assert (code, "instruction" in message) == (2, True)


@pytest.mark.parametrize(
    ("new", "section", "code"),
    [
        ([failed(1), *BASE[1:]], "new_failures", 1),
        (BASE[1:], "vanished_cases", 1),
        ([timed(1, 100_000, vec_size=8), *BASE[1:]], "vanished_variants", 0),
        ([BASE[0] | {"error": {"max_abs": 1e-6, "max_ulp": 9, "bound_used": 0.9}}, *BASE[1:]], "grown_errors", 0),
    ],
)
def test_other_changes_are_reported(project, new, section, code):
    found, comparison = compare(project, new)
    assert (found, len(comparison[section])) == (code, 1)


@pytest.mark.parametrize(("about", "word"), [({"key": "opencl:other"}, "other"), ({"complete": False}, "incomplete")])
def test_an_unlike_or_incomplete_run_is_warned_of(project, about, word):
    assert word in " ".join(compare(project, BASE, **about)[1]["warnings"])


@pytest.mark.parametrize(
    "command", ["compare good.json", "report -o x.html", "export --format csv -o x.csv", "merge -o x"]
)
def test_a_bad_file_is_named(project, command):
    good = (project.folder / write_run(project, "good.json", BASE)).read_text()
    for text in (good[:500], '{"benchmarks": []}', good.replace('"version": 1', '"version": 2')):
        project.write("bad.json", text)
        run = project.fuselab(*command.split(), "bad.json")
        assert (run.code, "bad.json" in run.err) == (2, True)


@pytest.mark.parametrize(("seconds", "code"), [("inf", 0), ("long", 2), ("1 h", 2), ("", 2), (True, 2)])
def test_what_is_no_number_is_named(project, seconds, code):
    document = project.read(write_run(project, "run.json", BASE))
    document["run"]["seconds"] = seconds
    run = project.fuselab("export", project.write("run.json", document), "--format", "csv", "-o", "x.csv")
    assert (run.code, "run.seconds: expected a number" in run.err) == (code, code == 2)


def test_a_baseline_raises_an_alarm_for_a_slower_kernel_only(project):
    project.neon("relu")
    assert project.fuselab("run", project.config().name, "-o", "base.json").code == 0
    assert project.run("--baseline", "base.json").code == 0
    project.neon("relu", first="for (volatile int i = 0; i < 500; ++i) {}")
    run = project.run("--baseline", "base.json")
    assert (run.code, "1 slower" in run.out) == (1, True)


def test_a_baseline_that_cannot_be_met_stays_an_alarm_when_measured_again(project):
    project.opencl("relu")
    base = project.run().document
    base["results"][0]["timing"] |= {"median": 1, "samples": [1] * len(base["results"][0]["timing"]["samples"])}
    run = project.run("--baseline", project.write("base.json", base).name)
    assert (run.code, "again" in run.out) == (1, True), run.out


def test_users_text_stays_text(project):
    name = HOSTILE[:-1]
    results = [failed(1, HOSTILE, kernel=name)]
    row = next(csv.DictReader(export(project, results, "csv").open(newline="")))
    assert (row["kernel"], row["message"][0]) == ("'" + name, "'")
    failure = ElementTree.parse(export(project, results, "junit")).find(".//failure")
    assert name in failure.get("message") + failure.text
    base = write_run(project, "base.json", [timed(1, 1000, kernel=name)])
    assert project.fuselab("compare", base, "run.json", "-o", "comment.md").code == 1
    rows = [line for line in (project.folder / "comment.md").read_text().splitlines() if line.startswith("|")]
    assert {(row.count("|"), "<" in row or "*" in row) for row in rows} == {(4, False)}


def test_google_benchmarks_own_tool_reads_the_export(project):
    files = [export(project, [timed(1, cost)], "gbench", f"{cost}.json") for cost in (100_000, 150_000)]
    command = ["/usr/bin/python3", "-B", "/usr/share/benchmark/compare.py", "-d", project.folder / "diff.json"]
    subprocess.run([*command, "benchmarks", *files], check=True, capture_output=True)
    (difference, *_) = project.read("diff.json")
    assert difference["measurements"][0]["time"] == pytest.approx(0.5, abs=0.1)
    assert difference["utest"]["time_pvalue"] < 0.001


def test_exports_have_the_units_that_their_readers_assume(project):
    results = [timed(1, 2_000_000, vec_size=size) for size in (4, 8)] + [failed(1, vec_size=16)]
    median = results[0]["timing"]["median"]
    rows = json.loads(export(project, results, "github-benchmark").read_text())
    assert [(row["name"], row["value"], row["unit"]) for row in rows] == [(r["id"], median, "ns") for r in results[:2]]
    rows = json.loads(export(project, results, "t4").read_text())["results"]
    assert [row["invalidity"] for row in rows] == ["correct", "correct", "correctness"]
    assert rows[0]["measurements"][0]["value"] == median / 1e6
    cache = export(project, results, "kernel-tuner")
    replayed = project.fuselab("tune", "--replay", cache, "-o", "results.json").results
    assert sorted(result.get("timing", {}).get("median", 0) for result in replayed) == [0, median, median]
