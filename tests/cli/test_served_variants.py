"""A table serves no variant that has failed, and none beyond what was checked."""

import csv
import shutil
import subprocess

import pytest
from conftest import RELU, SIZE_IS, Project, validate
from made_up_runs import failed, timed, write_run
from test_tables import look_up

KIND = "activation/f32/relu"


def gated(size, cost, **options):
    return timed(size, cost, **options) | {"valid_for": "1", "checked": {"probes": 9}}


def widths(project, name):
    return [entry["parameters"]["vec_size"] for entry in project.read(name)["entries"]]


def test_a_variant_that_failed_on_one_shape_is_served_for_none(project):
    default = {"default": True}
    results = [gated(8, 100) | default, gated(8, 200, vec_size=8), failed(9000)]
    write_run(project, "run.json", results)
    write_run(project, "other.json", [gated(8, 100) | default], key="opencl:other")
    assert project.fuselab("table", "run.json", "other.json", "-o", "table.json").code == 0
    validate(project.read("table.json"), "table")
    assert widths(project, "table.json") == [8, 4]
    # Another device's default is the same variant, and must not be served here either.
    queries = [f'"opencl:board", "{KIND}", {{9000}}', f'"opencl:third", "{KIND}", {{9000}}']
    assert look_up(project, "table.json", queries) == ["nearest 64 8", "default 64 4"]
    write_run(project, "run.json", [failed(9000)])
    assert project.fuselab("table", "run.json", "other.json", "-o", "new.json").code == 0
    assert look_up(project, "new.json", queries) == ["none", "default 64 4"]


def test_a_table_remembers_failures_and_a_mended_source_returns(project):
    write_run(project, "old.json", [gated(8, 100), gated(8, 200, vec_size=8)])
    write_run(project, "failed.json", [failed(64)], day=2, command="check")
    write_run(project, "later.json", [gated(8, 100)], day=3)
    write_run(project, "mended.json", [gated(8, 100, source="b")], day=4)
    assert project.fuselab("table", "old.json", "failed.json", "-o", "table.json").code == 0
    for file, width in (("old.json", 8), ("later.json", 8), ("mended.json", 4)):
        assert project.fuselab("table", "table.json", file, "-o", "table.json").code == 0
        assert widths(project, "table.json") == [width]


def test_times_compare_across_zones(project):
    write_run(project, "old.json", [gated(8, 100)], started="2027-01-01T09:00:00+09:00")
    write_run(project, "new.json", [failed(8, source="b")], started="2027-01-01T05:00:00.5Z")
    assert project.fuselab("table", "old.json", "new.json", "-o", "table.json").code == 2


def test_a_winner_that_fails_on_a_later_case_is_replaced(project):
    first = SIZE_IS + 'if (FAST && SIZE_IS("5002")) return; for (volatile int i = 0; i < 999 * !FAST; ++i) {}'
    project.neon("mine", first, parameters={"fast": [0, 1]})
    cases = [RELU | {"shape": [[5001], [5002]]}]
    run = project.tune(cases=cases)
    assert (run.code, [r["parameters"]["fast"] for r in run.results if r.get("winner")]) == (0, [0, 0])
    assert project.fuselab("table", "results.json", "-o", "table.json").code == 0
    project.config(RELU | {"shape": [2, 7], "parameters": {"fast": [1, 0]}})
    listed = project.fuselab("run", "config.json", "--table", "table.json", "--dry-run")
    assert listed.out.splitlines()[:-1] == ["activation/f32/2x7/relu/mine/fast=0"]
    filtered = project.fuselab("run", "--table", "table.json", "--dry-run", "--filter", "5002")
    assert filtered.out.splitlines()[:-1] == ["activation/f32/5002/relu/mine/fast=0"]


def test_a_local_size_is_not_served_past_what_was_launched(project):
    project.opencl("mine", local=["dst.dim0"])
    assert project.run("--label", "board", cases=[RELU | {"shape": [4, 16]}]).code == 0
    found = look_up(project, "results.json", [f'"board", "{KIND}", {{{shape}}}' for shape in ("9, 16", "4, 8192")])
    assert found == ["nearest", "none"]


@pytest.mark.parametrize(
    ("allowances", "acceptance"),
    [
        ({"range": [-1, 1]}, "o.lowest_input = -1; o.highest_input = 0.5;"),
        ({"range": {"src": [0, 1]}}, 'o.lowest_input = 0; o.ranges["src"] = {-1, 1};'),
        ({"arithmetic": "half"}, "o.half_arithmetic = true;"),
        ({"accumulate": "half"}, "o.half_sums = true;"),
        ({"accuracy": {"ulp": 40, "abs": 1e-7}}, "o.accuracy_ulp = 40; o.accuracy_abs = 1e-6;"),
        ({"accuracy": "relaxed", "nan": "propagate"}, "o.relaxed_accuracy = true;"),
        ({"padding": {"src": {"read_after_bytes": "16"}}}, "o.padding = true;"),
    ],
)
def test_an_allowance_is_served_only_to_a_caller_who_accepts_it(project, allowances, acceptance):
    write_run(project, "run.json", [gated(8, 100) | {"allowances": allowances, "default": True}])
    query = f'"opencl:board", "{KIND}", {{8}}'
    accepting = f"{query}, [] {{ Options o; {acceptance} return o; }}()"
    assert look_up(project, "run.json", [query, accepting]) == ["none", "exact 64 4"]
    assert project.fuselab("table", "run.json", "-o", "table.csv").code == 0
    with open(project.folder / "table.csv", newline="") as file:
        assert next(iter(allowances)) in next(csv.DictReader(file))["allowances"]


def test_two_headers_serve_one_program(project):
    for name, size in (("a", 8), ("b", 16)):
        write_run(project, f"{name}.json", [timed(size, 100)])
        assert project.fuselab("table", f"{name}.json", "-o", f"{name}.h").code == 0
    found = f'(fuselab_table::lookup("opencl:board", "{KIND}", {{size}}).match == fuselab_table::Match::exact)'
    for name, headers in (("a", "a"), ("b", "b"), ("both", "ab")):
        includes = "".join(f'#include "{header}.h"\n' for header in headers)
        project.write(f"{name}.cpp", f"{includes}int {name}(int size) {{ return {found}; }}")
    calls = ", ".join(f"{name}({size})" for name in ("a", "b", "both") for size in (8, 16))
    main = f'int a(int), b(int), both(int);\nint main() {{ std::printf("{"%d" * 6}", {calls}); }}'
    project.write("main.cpp", "#include <cstdio>\n" + main)
    command = ["g++", "-std=c++11", "-Wall", "-Wextra", "-Werror", "main.cpp", "a.cpp", "b.cpp", "both.cpp"]
    subprocess.run(command, cwd=project.folder, check=True)
    assert subprocess.check_output(["./a.out"], cwd=project.folder, text=True) == "100111"


def test_files_hold_relative_paths_and_follow_a_moved_checkout(project, cache):
    project.neon("mine")
    assert project.fuselab("run", project.config(), "-o", "runs/run.json").code == 0
    assert project.fuselab("table", "runs/run.json", "-o", "table.json").code == 0
    assert project.read("runs/run.json")["results"][0]["manifest"] == "../mine.json"
    for name in ("runs/run.json", "table.json"):
        assert project.folder.name not in (project.folder / name).read_text()
    moved = Project(shutil.move(project.folder, project.folder.parent / "moved"), cache)
    assert moved.fuselab("table", "table.json", "-o", "table.h").err == ""
    moved.neon("mine", "n += 0;")
    assert "the source of mine has changed" in moved.fuselab("table", "table.json", "-o", "table.h").err
    (moved.folder / "mine.json").unlink()
    assert "cannot tell" in moved.fuselab("table", "table.json", "-o", "table.h").err


def test_writing_to_a_table_keeps_its_entries_and_failures(project):
    write_run(project, "first.json", [gated(8, 100), failed(64, vec_size=16)])
    write_run(project, "second.json", [gated(16, 100, vec_size=8), gated(16, 50, vec_size=16)], day=2)
    for file in ("first.json", "second.json", "second.json"):
        assert project.fuselab("table", file, "-o", "table.json").code == 0
    assert widths(project, "table.json") == [8, 4]


def test_within_keeps_the_fewest_variants(project):
    # Width 4 is the best on most cases, but needs two others; 1 and 2 together are near the best on all.
    costs = {1: "nnn---", 2: "---nnn", 4: "BB-BB-", 8: "--B---", 16: "-----B"}
    times = {"B": 1000, "n": 1060, "-": 2000}
    results = [gated(11 + at, times[mark], vec_size=width) for width in costs for at, mark in enumerate(costs[width])]
    write_run(project, "run.json", results)
    for share, wanted in (("10%", [1, 1, 1, 2, 2, 2]), ("2%", [4, 4, 8, 4, 4, 16])):
        run = project.fuselab("table", "run.json", "--within", share, "-o", f"{share}.json")
        assert widths(project, f"{share}.json") == wanted
        assert f"6 entries with {len(set(wanted))} variants" in run.out
    # A variant that has failed, or that asks for an allowance, stands in for none.
    results = [
        result | {"allowances": {"accuracy": "relaxed"}} if "size=2" in result["id"] else result for result in results
    ]
    write_run(project, "run.json", [*results, failed(99, vec_size=1)])
    assert project.fuselab("table", "run.json", "--within", "10%", "-o", "table.json").code == 0
    assert widths(project, "table.json") == [4, 4, 8, 4, 4, 16]
    assert "--within" in project.fuselab("table", "run.json", "--within", "much", "-o", "table.json").err
