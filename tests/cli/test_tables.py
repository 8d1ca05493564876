"""Tuning tables: their formats, their lookup, and when they go stale."""

import csv
import subprocess

import pytest
from conftest import RELU, ROOT, validate
from made_up_runs import timed, write_run

EMULATED = "neon:emulated:neoverse-n1"
# The wider, the fewer instructions; but only sizes that are whole multiples are claimed.
WIDE = {"first": "for (volatile int i = 0; i < 800 / WIDTH; ++i) {}", "parameters": {"width": [1, 4, 8]}}


@pytest.fixture
def tuned(project):
    project.neon("wide", **WIDE, requires=["dst.size % width == 0"])
    assert project.tune(cases=[RELU | {"shape": [[3, 8], [25, 100]]}]).code == 0
    assert project.fuselab("table", "results.json", "-o", "table.json").code == 0
    validate(project.read("table.json"), "table")
    return project


def look_up(project, table, queries):
    """Compiles the header into a program, and gives what it prints for each call's arguments."""
    assert project.fuselab("table", table, "-o", "table.h").code == 0
    calls = "".join(f"show(lookup({query}));\n" for query in queries)
    source = """#include <iostream>
#include "table.h"
#include "table.h"
using namespace fuselab_table;
void show(const Choice& choice) {
  const char* names[] = {"none", "exact", "nearest", "default"};
  std::cout << names[static_cast<int>(choice.match)] << (choice.stale ? " stale" : "");
  for (const auto& parameter : choice.parameters) std::cout << " " << choice.number(parameter.first);
  std::cout << "\\n";
}
int main() { Options counts; counts.emulated = true; Options other = counts; other.driver = "other";
"""
    project.write("main.cpp", source + calls + "}")
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror", "-Wno-unused-but-set-variable"]
    subprocess.run(["g++", *flags, "main.cpp"], cwd=project.folder, check=True)
    return subprocess.check_output(["./a.out"], cwd=project.folder, text=True).splitlines()


def test_the_header_and_run_fall_back_alike(tuned):
    wanted = {(3, 8): "exact 8", (25, 100): "exact 4", (4, 8): "nearest 8", (3, 4): "nearest 4", (3, 7): "default 1"}
    queries = [f'"{EMULATED}", "activation/f32/relu", {{{rows}, {columns}}}, counts' for rows, columns in wanted]
    queries += [
        f'"{EMULATED}", "activation/f32/relu", {{3, 8}}',
        f'"{EMULATED}", "activation/f32/relu", {{3, 8}}, other',
        f'"{EMULATED}", "activation/f16/relu", {{3, 8}}, counts',
    ]
    assert look_up(tuned, "table.json", queries) == [*wanted.values(), "default 1", "exact stale 8", "none"]
    run = tuned.run("--table", "table.json", cases=[RELU | {"shape": list(wanted)}])
    assert [f"{r['table']['match']} {r['parameters']['width']}" for r in run.results] == list(wanted.values())
    alone = tuned.fuselab("run", "--table", "table.json", "-o", "results.json")
    assert (alone.code, [result["table"]["match"] for result in alone.results]) == (0, ["exact"] * 2)


def test_the_header_follows_a_requirement_through_strides(project):
    assert project.fuselab("init", "--op", "depthwise", "--backend", "opencl", ".").code == 0
    starter = project.read("my_depthwise.json")
    starter["parameters"] = starter.get("parameters", {}) | {"tile": [2]}
    project.write("my_depthwise.json", starter | {"requires": ["dst.w % tile == 0 && !(dst.c > 8)"]})
    project.kernels = ["my_depthwise.json"]
    case = {"op": "depthwise", "shape": [1, 9, 9, 4], "kernel_size": [3, 3], "stride": [2, 2], "activation": "relu6"}
    run = project.tune("--max-evals", 1, "--label", "board", cases=[case])
    kind = run.results[0]["case_id"].replace("/1x9x9x4", "")
    shapes = ["1, 30, 13, 8", "1, 9, 14, 4", "1, 9, 11, 4", "1, 9, 9, 9"]
    found = look_up(project, "results.json", [f'"board", "{kind}", {{{shape}}}' for shape in shapes])
    assert [line.split()[0] for line in found] == ["nearest", "nearest", "none", "none"]


def test_other_output_channels_and_quantization_are_near(project):
    scales = {name: {"scale": 0.5, "zero_point": 3} for name in ("src", "weights", "dst")}
    case = {"op": "fully_connected", "shape": [2, 8], "out_channels": 96, "dtype": "qasymm8", "quantization": scales}
    kind = "fully_connected/qasymm8/out_channels="

    def found(condition):
        stored = f"fully_connected/qasymm8/2x8/out_channels=96,quantization={'5' * 16}"
        entry = timed(8, 100) | {"id": stored + "/k", "case": case, "case_id": stored, "valid_for": condition}
        write_run(project, "run.json", [entry])
        kinds = [f"96,quantization={'5' * 16}", "96", "100", "101"]
        lines = look_up(project, "run.json", [f'"opencl:board", "{kind}{rest}", {{2, 8}}' for rest in kinds])
        return [line.split()[0] for line in lines]

    assert found("s2%4==0&&other_quantization<=1") == ["exact", "exact", "nearest", "none"]
    # A condition that names neither says nothing of them.
    assert found("1") == ["exact", "none", "none", "none"]


def test_counts_are_never_served_to_real_hardware(tuned):
    table = tuned.read("table.json")
    for entry in table["entries"]:
        entry |= {"device": "board", "backend": "opencl"}
    tuned.write("table.json", table)
    tuned.kernels.clear()
    tuned.opencl("wide", parameters=WIDE["parameters"])
    run = tuned.check("--table", "table.json", "--label", "board", cases=[RELU | {"shape": [3, 8]}])
    assert (run.results[0]["table"], "instruction counts" in run.err) == ({"match": "default"}, True)


def test_tables_merge_and_outdated_entries_are_reported(tuned):
    newer = tuned.read("table.json")
    newer["entries"] = [newer["entries"][0] | {"driver": "newer", "measured": "2999-01-01T00:00:00Z"}]
    newer["entries"].append(newer["entries"][0] | {"device": '=cmd("x"),\n'})
    tuned.write("newer.json", newer)
    merged = tuned.fuselab("table", "table.json", "newer.json", "results.json", "-o", "table.json")
    marks = sorted(list(entry.get("stale", {})) for entry in tuned.read("table.json")["entries"])
    assert marks == [[], [], ["driver"], ["driver"]]
    assert merged.err.count("stale") == 2
    assert tuned.fuselab("table", "table.json", "-o", "table.csv").code == 0
    with open(tuned.folder / "table.csv", newline="") as file:
        assert next(csv.DictReader(file))["device"] == "'" + '=cmd("x"),\n'

    tuned.neon("wide", **WIDE, requires=["dst.size % width == 0", "1"])
    assert "the source of wide has changed" in tuned.fuselab("table", "table.json", "-o", "table.h").err
    assert "wide" not in (tuned.folder / "table.h").read_text()
    run = tuned.check("--table", "table.json", cases=[RELU | {"shape": [3, 8]}])
    assert (run.code, "stale" in run.err, "stale" in run.results[0]["table"]) == (0, True, True)


@pytest.mark.parametrize("condition", ["1; system(0)", "s7", "1)||(1", "floor_of(1)"])
def test_a_table_cannot_put_code_into_a_header(project, condition):
    table = project.read(ROOT / "results" / "devices" / "h200-bandwidth-table.json")
    table["entries"][0]["valid_for"] = condition
    run = project.fuselab("table", project.write("table.json", table), "-o", "table.h")
    assert (run.code, "valid_for" in run.err) == (2, True)
