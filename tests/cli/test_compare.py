"""Verdicts on two runs, and results in other tools' formats."""

import csv
import json
import random
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import FUSELAB, validate
from made_up_runs import HOSTILE, export, failed, timed, write_run

SIZES = range(1, 21)
DAYS = range(1, 21)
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


def outside_code(markdown):
    return re.sub(r"^(```+).*?^\1$", "", markdown, flags=re.MULTILINE | re.DOTALL)


def comment_on(project, base, new, *options, **about):
    run = project.fuselab(
        "compare", base, write_run(project, "new.json", new, day=28, **about), "--format=markdown", *options
    )
    return run.code, run.out


def test_the_comment_is_short_when_all_is_well(project):
    new = [timed(size, 100_100) for size in SIZES]
    code, comment = comment_on(
        project, write_run(project, "base.json", BASE), new, repository="https://example.com/a/b"
    )
    links = [f"[{day * 5}](https://example.com/a/b/commit/{day * 20})" for day in ("01", "28")]
    assert (code, comment) == (0, "### fuselab: No regression from {} to {}\n\n<sub>20 same.</sub>\n".format(*links))


def test_a_corrected_change_follows_from_its_row(project):
    base = write_run(project, "base.json", on_a_cpu(1_000_000, 0.0001))
    code, comment = comment_on(project, base, on_a_cpu(960_000, 0.0001, compute=24_000, source="b"))
    assert (code, comment.splitlines()[0].endswith(": relu_cl is slower (+20%)")) == (1, True)
    assert re.search(r"\| (99\d\.\d us|1\.00 ms) \| (79|80)\d\.\d us \| 9[56]\d\.\d us \| \+20% \|", comment)


def test_failures_are_grouped_by_cause_with_their_first_commit(project):
    def run_with(tail, sign):
        results = [failed(size, f"the last {size} are wrong") if tail else timed(size, 1000) for size in SIZES]
        return results + [failed(1, "``` a sign", kernel="neg") if sign else timed(1, 1000, kernel="neg")]

    for day, tail in enumerate([True, False, True, True], start=1):
        write_run(project, f"runs/{day}.json", run_with(tail, False), day=day)
    code, comment = comment_on(project, "runs", run_with(True, True))
    headline, *causes, _ = outside_code(comment).split("\n\n**") + [""]
    assert (code, headline.split(": ")[-1]) == (1, "neg now fails in 1 result; relu_cl still fails in 20 results")
    commits = [re.findall(r"(?:first failed|last passed) at (\d\d)", cause) for cause in causes]
    assert commits == [["28", "04"], ["03", "02"]]
    assert comment.count("fuselab check") == 2


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_the_comments_command_works_in_another_checkout(project):
    def git(*words):
        subprocess.run(
            ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words], cwd=project.folder, check=True
        )

    project.opencl(
        "tail", "if (i < n / VEC_SIZE * VEC_SIZE) dst[i] = fmax(src[i], 0.0f);", parameters={"vec_size": [4, 8]}
    )
    git("init", "-q")
    git("remote", "add", "origin", "https://someone:secret@example.com/a/b.git")
    git("commit", "-q", "--allow-empty", "-m", "first")
    assert project.check().document["run"]["repository"] == "https://example.com/a/b"
    comment = project.fuselab("compare", "results.json", "results.json", "--format", "markdown").out
    (command,) = re.findall(r"^```sh\n(.*)", comment, re.MULTILINE)
    assert ('case: {"op":"activation"' in comment, " /" in command, "'/" in command) == (True, False, False)
    elsewhere = project.folder.rename(project.folder.with_name("elsewhere"))
    environment = project.environment | {"PATH": f"{Path(FUSELAB).parent}:{project.environment['PATH']}"}
    again = subprocess.run(command, shell=True, cwd=elsewhere, env=environment, capture_output=True, text=True)
    assert (again.returncode, "0 passed, 1 failed" in again.stdout) == (1, True)


def write_history(project, noise_of, days=DAYS, cost=100_000, **about):
    for day in days:
        noise = random.Random(day)
        results = [timed(size, round(cost * noise.gauss(1, noise_of(size))), kernel=f"k{size}") for size in (1, 2)]
        write_run(project, f"runs/{day}.json", results, day=day, **about)


def verdicts_on(project, cost, *options, source="b", **about):
    new = [timed(size, cost, kernel=f"k{size}", source=source) for size in (1, 2)]
    file = write_run(project, "new.json", new, day=28, **about)
    run = project.fuselab("compare", "runs", file, "--format", "json", *options)
    found = json.loads(run.out)
    return run.code, [one["verdict"] for one in sorted(found["results"], key=lambda one: one["id"])], found["warnings"]


def test_a_history_gives_each_result_its_own_noise(project):
    write_history(project, {1: 0.01, 2: 0.1}.get)
    assert verdicts_on(project, 112_000) == (1, ["slower", "inconclusive"], [])
    assert verdicts_on(project, 112_000, source="a") == (1, ["slower", "same"], [])
    assert verdicts_on(project, 300_000, source="a") == (1, ["slower", "slower"], [])


@pytest.mark.parametrize(("days", "cost", "verdict"), [([21], 70_000, "same"), ([21, 22, 23], 70_000, "slower")])
def test_the_level_follows_a_step_but_not_an_outlier(project, days, cost, verdict):
    write_history(project, lambda size: 0.005)
    write_history(project, lambda size: 0.005, days, cost)
    assert verdicts_on(project, 100_000)[1] == [verdict] * 2


@pytest.mark.parametrize(
    ("entry", "code", "warning"),
    [
        ({"id": "*/k*/*", "up_to": "30%"}, 0, ""),
        ({"id": "*/k1/*", "up_to": "30%"}, 1, ""),
        ({"id": "*", "up_to": "10%"}, 1, "only up to 10%"),
        ({"id": "*", "up_to": "30%", "device": "neon"}, 1, "names no result"),
    ],
)
def test_an_acknowledged_slowdown_passes_within_its_limit(project, entry, code, warning):
    write_history(project, lambda size: 0.005, [1])
    document = {"slowdowns": [entry | {"reason": "a range check"}]}
    validate(document, "acknowledged")
    found, verdicts, warnings = verdicts_on(project, 120_000, "--acknowledged", project.write("slow.json", document))
    assert (found, "slower" in verdicts, len(warnings), warning in "".join(warnings)) == (
        code,
        code == 1,
        bool(warning),
        True,
    )


@pytest.mark.parametrize("entry", [{"up_to": 1.3}, {"up_to": "1.3"}, {"up_to": "-5%"}, {"reason": " "}, {"upto": "5%"}])
def test_a_bad_acknowledgement_is_named(project, entry):
    project.write("slow.json", [{"id": "*", "up_to": "5%", "reason": "a range check"} | entry])
    code, message = compare(project, BASE, "--acknowledged", "slow.json")
    assert (code, "slow.json: $[0]" in message, next(iter(entry)) in message) == (2, True, True)


def test_the_comments_entry_excuses_one_slowdown_and_not_the_next(project):
    def run_with(steps, *options):
        project.neon("relu", first=f"for (volatile int i = 0; i < {steps}; ++i) {{}}")
        return project.fuselab("run", project.config().name, "--device", "neon:cortex-a53", *options)

    assert run_with(100, "-o", "runs/1.json").code == 0
    assert run_with(200, "-o", "new.json", "--baseline", "runs").code == 1
    comment = project.fuselab("compare", "runs", "new.json", "--format", "markdown").out
    entry = json.loads(re.findall(r"^```json\n(.*)", comment, re.MULTILINE)[0]) | {"reason": "a range check"}
    options = ["--baseline", "runs", "--acknowledged", project.write("slow.json", [entry])]
    run = run_with(200, "-o", "runs/2.json", *options)
    assert (run.code, "No regression: 1 acknowledged" in run.out) == (0, True)
    run = run_with(210, "-o", "new.json", *options)
    assert (run.code, "already includes" in run.err) == (1, True)


def test_users_text_stays_text(project):
    name = HOSTILE[:-1]
    results = [failed(1, HOSTILE, kernel=name)]
    row = next(csv.DictReader(export(project, results, "csv").open(newline="")))
    assert (row["kernel"], row["message"][0]) == ("'" + name, "'")
    failure = ElementTree.parse(export(project, results, "junit")).find(".//failure")
    assert name in failure.get("message") + failure.text
    base = write_run(project, "base.json", [timed(1, 1000, kernel=name)])
    assert project.fuselab("compare", base, "run.json", "-o", "comment.md").code == 1
    assert not re.search(r"</script|<img|\|\*|\x1b", outside_code((project.folder / "comment.md").read_text()))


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
