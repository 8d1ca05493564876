"""Searches, resuming and replay."""

import gzip
import itertools
import json
import signal

import pytest
from conftest import RELU, SIZE_IS, wait_until

# Under emulation a cost is an exact count, so these tests know which variant must win.
SPINS = "for (volatile int spin = 0; spin < 50 * (abs(X - 4) + abs(Y - 2)); ++spin) {}"
GRID = {"x": [1, 2, 3, 4, 5, 6], "y": [1, 2, 3]}


def winners(run):
    return [result for result in run.results if result.get("winner")]


def test_the_fastest_variant_wins_after_the_whole_gate(project):
    project.neon("bowl", SPINS, parameters=GRID)
    run = project.tune("--strategy", "exhaustive")
    (winner,) = winners(run)
    assert (run.code, len(run.results), winner["parameters"]) == (0, 18, {"x": 4, "y": 2})
    assert (winner["checked"]["built"], winner["checked"]["input_sets"]) == ("alone", 6)
    assert winner["checked"]["probes"] > 100
    default = next(result for result in run.results if result.get("default"))
    assert winner["tuning"]["gain"] == pytest.approx(default["timing"]["median"] / winner["timing"]["median"], 1e-5)
    assert all(result["checked"]["input_sets"] > 0 for result in run.results)


def test_a_search_keeps_its_limit_and_starts_from_similar_cases(project):
    project.neon("bowl", SPINS, parameters=GRID)
    run = project.tune("--max-evals", 5, "--jobs", 1, cases=[RELU | {"shape": [[64], [72], [80]]}])
    assert [winner["tuning"]["evaluated"] for winner in winners(run)] == [5] * 3
    for earlier, later in itertools.pairwise(winners(run)):
        assert earlier["parameters"] in [r["parameters"] for r in run.results if r["case_id"] == later["case_id"]]


def test_a_fast_variant_that_is_wrong_never_wins_nor_enters_a_table(project):
    # One is wrong on the case; the other only where the case's size does not reach.
    first = "if (KIND == 1) return; if (KIND == 2) n -= n % 4; for (volatile int i = 0; i < 99 * (KIND == 0); ++i) {}"
    project.neon("some", first, parameters={"kind": [0, 1, 2]})
    run = project.tune()
    assert (run.code, run.verdicts()) == (0, ["pass", ("fail", "unwritten"), ("fail", "unwritten")])
    assert ["timing" in result for result in run.results] == [True, False, False]
    assert project.fuselab("table", "results.json", "-o", "table.json").code == 0
    assert project.read("table.json")["entries"][0]["parameters"] == {"kind": 0}
    assert project.tune("--filter", "kind=[12]").code == 1


def test_the_default_stays_unless_another_is_clearly_faster(project):
    body = "volatile float x = src[i]; for (int k = 0; k < ROUNDS; ++k) x = fmax(x, 0.0f); dst[i] = x;"
    parameters = {"rounds": [2000, 1], "local_x": [32, 64]}
    project.opencl("slow", body, parameters=parameters, local=["local_x"], requires=["dst.size <= 1024"])
    run = project.tune()
    (winner,) = winners(run)
    assert (winner["parameters"]["rounds"], winner["tuning"]["verdict"]) == (1, "faster")
    low, high = winner["tuning"]["interval"]
    assert 1 < low <= winner["tuning"]["gain"] <= high
    assert f"({low:.2f} to {high:.2f})" in run.out
    project.kernels.clear()
    project.neon("alike", parameters={"unused": [1, 2, 3]})
    assert winners(project.tune())[0]["parameters"] == {"unused": 1}


def test_a_budget_ends_the_search_but_not_the_gate(project):
    project.neon("bowl", SPINS, parameters=GRID)
    run = project.tune("--budget", "0.001", cases=[RELU | {"shape": [[64], [72]]}])
    assert (run.code, len(run.results), len(winners(run))) == (0, 2, 2)
    assert "over the budget" in run.out
    assert [winner["tuning"]["verdict"] for winner in winners(run)] == ["unchallenged"] * 2
    assert "the fastest" not in run.out


def test_a_space_of_a_trillion_is_searched_resumed_and_served(project):
    names = [f"p{index}" for index in range(12)]
    requires = ["p0 + p1 + p2 == 12", "p3 % p4 == 0", "p5 * p6 <= p7"]
    first = "if (P11 == 10) return; for (volatile int spin = 0; spin < 50 * (9 - P10 % 10); ++spin) {}"
    project.neon("vast", first, parameters={name: list(range(1, 11)) for name in names}, requires=requires)
    earlier = project.tune("--max-evals", 3).results
    run = project.tune("--max-evals", 6, "--resume")
    assert {result["id"] for result in earlier} < {result["id"] for result in run.results}
    assert (run.code, len(run.results), "6 of at most 1000000000000" in run.out) == (0, 6, True)
    for p in (result["parameters"] for result in run.results):
        assert (p["p0"] + p["p1"] + p["p2"], p["p3"] % p["p4"], p["p5"] * p["p6"] <= p["p7"]) == (12, 0, True)
    (winner,) = winners(run)
    assert winner["parameters"]["p10"] > 1

    assert project.fuselab("table", "results.json", "-o", "table.json").code == 0
    served = project.fuselab("run", project.config(), "--table", "table.json", "--dry-run")
    assert winner["id"] in served.out
    # This is how a failure's command finds its variant.
    wrong = winner["id"].rsplit("=", 1)[0] + "=10"
    alone = project.check("--filter", f"^{wrong}$")
    assert (alone.code, [result["id"] for result in alone.results]) == (1, [wrong])
    refused = project.check()
    assert (refused.code, "the limit is 1000000" in refused.err) == (2, True)


@pytest.mark.parametrize(
    "command, ending, output",
    [
        ("tune", signal.SIGKILL, []),
        ("tune", signal.SIGINT, ["-o", "out.json"]),
        ("run", signal.SIGKILL, ["-o", "out.json"]),
    ],
)
def test_a_stopped_run_resumes_and_repeats_nothing(project, command, ending, output):
    # Each launch on a case leaves a mark, and the second case waits while a file is there.
    marks, hold = project.folder / "marks", project.write("hold", "")
    first = f"""{SIZE_IS} if (SIZE_IS("5001") || SIZE_IS("5002")) {{
      FILE* marks = fopen("{marks}", "a"); fprintf(marks, "%d %d\\n", n, (int)(sizeof(char[X]))); fclose(marks);
      while (SIZE_IS("5002") && access("{hold}", F_OK) == 0) usleep(1000);
    }}"""
    project.neon("marking", first, parameters={"x": [1, 2]})
    arguments = [command, project.config(RELU | {"shape": [[5001], [5002]]}).name, "--jobs", 1, *output]
    process = project.start(*arguments)
    wait_until(lambda: marks.exists() and "5002" in marks.read_text())
    process.send_signal(ending)
    process.communicate()
    for journal in project.folder.rglob("*.journal"):
        journal.write_text(journal.read_text() + '{"id": "cut sho')
    marks.write_text("")
    hold.unlink()

    assert project.fuselab(*arguments, "--resume").code == 0
    (file,) = [project.folder / "out.json"] if output else (project.folder / "results").iterdir()
    document = json.loads(file.read_text())
    assert (document["run"]["complete"], len(document["results"])) == (True, 4)
    assert all("timing" in result for result in document["results"])
    assert not list(project.folder.rglob("*.journal*"))
    # `run` had checked the first case, and still had to time it and to confirm its winner.
    assert (
        marks.read_text().count("5001") < marks.read_text().count("5002")
        if command == "run"
        else "5001" not in marks.read_text()
    )
    marks.write_text("")
    assert (project.fuselab(*arguments, "--resume").code, marks.read_text()) == (0, "")


def test_resuming_keeps_other_runs_safe_and_redoes_a_changed_source(project):
    project.neon("kernel")
    before = project.check().results
    refused = project.check("--resume", "--seed", 2)
    assert (refused.code, refused.results) == (2, before)
    assert "another command, seed" in refused.err
    project.neon("kernel", "n -= 1;")
    assert project.check("--resume").code == 1


def test_two_runs_share_a_cache_folder(project):
    project.opencl("kernel", parameters={"x": list(range(6))})
    common = ["tune", project.config(), "--cache-dir", "shared", "--cache-limit", 0]
    processes = [project.start(*common, "-o", f"{number}.json") for number in range(2)]
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]


def cache_text():
    lists = {"a": list(range(1, 21)), "b": list(range(1, 11)), "mode": ["x", "y"]}
    cache = {}
    for a, b, mode in itertools.product(*lists.values()):
        entry = {"a": a, "b": b, "mode": mode, "time": 1.0 + (a - 13) ** 2 + (b - 4) ** 2 + (mode == "x")}
        entry |= (
            {"time": "RuntimeFailedConfig"}
            if a == 1
            else {"time": 0.1, "__error__": "CompilationFailed"}
            if a == 2
            else {}
        )
        if a * b <= 150:
            cache[f"{a},{b},{mode}"] = entry
    return json.dumps({"kernel_name": "k", "tune_params_keys": list(lists), "tune_params": lists, "cache": cache})


def test_replay_searches_a_cache_file_however_it_was_left(project):
    project.write("whole.json", cache_text())
    project.write("interrupted.json", cache_text()[:-2] + ",\n")
    (project.folder / "packed.json.gz").write_bytes(gzip.compress(cache_text().encode()))
    runs = [
        project.fuselab("tune", "--replay", name, "--max-evals", 50, "--seed", 3, "-o", "results.json")
        for name in ("whole.json", "interrupted.json", "packed.json.gz")
    ]
    assert runs[0].results == runs[1].results == runs[2].results
    assert len({result["id"] for result in runs[0].results}) == 50
    (winner,) = winners(runs[0])
    assert (winner["parameters"], winner["timing"]["median"]) == ({"a": 13, "b": 4, "mode": "y"}, 1_000_000)
    assert all(("timing" in result) == (result["parameters"]["a"] > 2) for result in runs[0].results)
    assert project.fuselab("table", "results.json", "-o", "table.json").code == 2


@pytest.mark.parametrize("text", ["{}", "[1]", cache_text()[:500], '{"tune_params_keys": ["a"], "cache": {"1": {}}}'])
def test_replay_names_a_file_that_is_no_cache(project, text):
    run = project.fuselab("tune", "--replay", project.write("bad.json", text).name)
    assert (run.code, "bad.json" in run.err) == (2, True)
