"""Checking, timing, results and tables."""

import json
import os
import pty
import re

import numpy as np
import pytest
from conftest import RELU, ROOT, validate

ADD = {"op": "elementwise", "function": "add", "shape": [1, 14, 14, 96], "activation": "relu6"}


def test_run_times_both_back_ends_and_table_picks_the_best(project):
    run = project.run(cases=[ADD | {"parameters": {"vec_size": [4, 16], "local_x": 64, "threads": [1, 2]}}])
    assert run.code == 0
    assert run.verdicts() == ["pass"] * 6
    assert run.document["run"]["complete"]
    assert "\033" not in run.out + run.err
    assert run.results[0]["id"] == "elementwise/add/f32/1x14x14x96/brelu(6)/elementwise_cl/vec_size=4,local_x=64"
    devices = {device["id"]: device for device in run.document["devices"]}
    for result in run.results:
        device, timing = devices[result["device"]], result["timing"]
        assert timing["unit"] == ("instructions" if device["emulated"] else "ns")
        assert timing["median"] in timing["samples"]
        rate = 3 * 4 * 14 * 14 * 96 / timing["median"] * (1 if device["emulated"] else 1e9)
        assert timing["share_of_copy_rate"] == pytest.approx(rate / device["copy_rate"]["value"], rel=1e-4)

    assert project.fuselab("table", "results.json", "-o", "table.json").code == 0
    table = json.loads((project.folder / "table.json").read_text())
    validate(table, "table")
    assert len(table["entries"]) == 2
    for entry in table["entries"]:
        timed = [r for r in run.results if devices[r["device"]]["key"] == entry["device"]]
        eligible = [r for r in timed if not entry["emulated"] or r["timing"]["threads"] == 1]
        best = min(eligible, key=lambda r: r["timing"]["median"])
        assert (entry["parameters"], best["checked"]["built"]) == (best["parameters"], "alone")


def test_instruction_counts_are_exact(project):
    source = """
    .global relu
relu:
    movi v1.4s, 0
1:  ld1 {v0.s}[0], [x0], 4
    fmax v0.4s, v0.4s, v1.4s
    st1 {v0.s}[0], [x1], 4
    subs w2, w2, 1
    b.ne 1b
    ret
"""
    project.kernel("counted.S", source)
    run = project.run("--device", "neon:cortex-a53")
    assert run.results[0]["timing"]["samples"] == [1 + 5 * 1024 + 1]
    assert "cache" not in run.results[0]["timing"]


def test_a_table_never_holds_a_variant_that_has_since_failed(project):
    project.opencl("mine")
    project.run()
    (project.folder / "results.json").rename(project.folder / "old.json")
    project.opencl("mine", "dst[i] = src[i];")
    assert project.check().code == 1
    assert project.fuselab("table", "old.json", "-o", "table.json").code == 0
    assert project.fuselab("table", "results.json", "old.json", "-o", "both.json").code == 2


def test_results_never_replace_old_ones(project):
    project.opencl("mine")
    for _ in range(2):
        assert project.fuselab("check", project.config()).code == 0
    files = list((project.folder / "results").iterdir())
    assert [len(json.loads(file.read_text())["results"]) for file in files] == [1, 1]


def test_a_terminal_gets_a_progress_bar(project):
    project.opencl("mine")
    reader, terminal = pty.openpty()
    process = project.start("check", project.config(), stdout=terminal, stderr=terminal)
    assert process.wait() == 0
    assert re.search(r"\[#+ *\] +\d+% +\d+ s left", os.read(reader, 1 << 16).decode())


@pytest.mark.parametrize("saved_as", [lambda a: a.astype("<f4"), lambda a: np.asfortranarray(a).astype(">f8")])
def test_users_tensors_are_checked_and_dumped(project, saved_as):
    values = np.arange(-12, 12).reshape(2, 3, 4) + 0.5
    np.save(project.folder / "x.npy", saved_as(values))
    # The probes would find a plain 7.5 in the source.
    project.opencl("mine", "dst[i] = i == 19 && src[i] * 2 + 1 == 16 ? 1 : fmax(src[i], 0.0f);")
    run = project.check("--dump", "dump", cases=[RELU | {"shape": [2, 3, 4], "inputs": {"src": "x.npy"}}])
    assert run.results[0]["fault"]["element"]["coordinates"] == [1, 1, 3]
    (folder,) = (project.folder / "dump").iterdir()
    assert np.array_equal(np.load(folder / "src.npy"), values)
    assert np.array_equal(np.load(folder / "dst.expected.npy"), np.maximum(values, 0))
    assert np.array_equal(np.load(folder / "dst.actual.npy"), np.where(values == 7.5, 1, np.maximum(values, 0)))


@pytest.mark.parametrize(
    ("array", "cut", "cause"),
    [
        (np.zeros((3, 2), np.uint8), 0, "its shape is 3x2, but the case needs 2x3"),
        (np.zeros((2, 3), np.uint8), 1, "truncated"),
        (np.zeros((2, 3), complex), 0, "not a plain float or integer"),
        (np.full((2, 3), 256), 0, "qasymm8 cannot hold the value 256 at [0, 0]"),
    ],
)
def test_a_bad_tensor_file_is_named(project, array, cut, cause):
    file = project.folder / "x.npy"
    np.save(file, array)
    os.truncate(file, file.stat().st_size - cut)
    run = project.check(cases=[RELU | {"shape": [2, 3], "dtype": "qasymm8", "inputs": {"src": "x.npy"}}])
    assert run.code == 2
    assert "x.npy: " in run.err
    assert cause in run.err


def test_ids_tell_all_cases_apart(project):
    project.kernel("any.cl", "", op="depthwise", supports={"strided": True, "per_channel": True})
    case = {"op": "depthwise", "shape": {"h": 8, "w": 8, "c": 8}, "dtype": "qasymm8", "kernel_size": [[1, 2], [2, 1]]}
    case |= {"layout": ["nhwc", "nchw"], "padding": ["valid", "same", [0, 1, 0, 1]], "strided": [False, True]}
    case |= {"per_channel": [False, True], "quantization": [{}, {"src": {"scale": 1}}, {"dst": {"scale": 1}}]}
    ids = project.check("--dry-run", cases=[case]).out.splitlines()[:-1]
    assert len(set(ids)) == 144
    assert "depthwise/qasymm8/1x8x8x8/layout=nchw,kernel_size=2x1,padding=0:1:0:1,strided,per_channel/any" in ids
    assert "depthwise/qasymm8/1x8x8x8/kernel_size=1x2,quantization=e048dd22f4382cd4/any" in ids


def test_devices_and_list_show_what_there_is(project):
    assert re.search(r"neon:cortex-a53 +- +CPU +yes", project.fuselab("devices").out)
    matrix = project.fuselab("list").out.split("Support matrix")[1]
    assert re.search(r"batch_norm +opencl neon +opencl\+ neon\+", matrix)
    assert "none" not in matrix


@pytest.mark.parametrize(
    ("pattern", "schema"),
    [("configs/*.json", "config"), ("kernels/*/*.json", "manifest"), ("results/devices/*-table.json", "table")],
)
def test_shipped_files_follow_their_schemas(pattern, schema):
    files = list(ROOT.glob(pattern))
    assert files
    for file in files:
        validate(json.loads(file.read_text()), schema)


def test_stored_results_still_open(project):
    files = list(ROOT.glob("results/devices/*-results.json"))
    for file in files:
        validate(json.loads(file.read_text()), "results")
    assert project.fuselab("table", *files, "-o", "table.json").code == 0
    for file in ROOT.glob("results/devices/*-table.json"):
        assert project.fuselab("table", file, "-o", file.name).code == 0
        read = [entry | {"stale": None} for entry in project.read(file.name)["entries"]]
        assert read == [entry | {"stale": None} for entry in json.loads(file.read_text())["entries"]]


def test_every_shipped_case_has_kernels_on_both_back_ends(project):
    for config in sorted(set(ROOT.glob("configs/*.json")) - {ROOT / "configs" / "bandwidth.json"}):
        for device in ("opencl", "neon"):
            assert project.fuselab("check", config, "--dry-run", "--device", device).code == 0, config


@pytest.mark.parametrize(
    "case",
    [
        {"op": "depthwise", "shape": [1, 9, 9, 19], "kernel_size": [3, 3], "padding": "same", "activation": "relu6"},
        {"op": "fully_connected", "shape": [9, 30], "out_channels": 200, "per_channel": True},
    ],
)
def test_built_in_requantisation_is_bit_exact(project, case):
    # The gate alone would also take a correctly rounded real result. A factor of 1/4 makes ties, where they differ.
    scales = {"src": {"scale": 0.5, "zero_point": 3}, "dst": {"scale": 1 / 32, "zero_point": -20}}
    weights = {"scales": [1 / 64] * 200} if "per_channel" in case else {"scale": 1 / 64, "zero_point": 1}
    one = {"vec_size": 16, "tile_rows": 1, "local_x": 64} if "per_channel" in case else {"vec_size": 8, "local_x": 64}
    case = case | {"dtype": "qasymm8_signed", "quantization": scales | {"weights": weights}, "range": [-2, 2]}
    case |= {"parameters": one | {"threads": 1}}
    run = project.check("--dump", "dump", "--filter", "^(?!.*(tile_h=4|tile_w=16))", cases=[case])
    folders = list((project.folder / "dump").iterdir())
    assert (run.code, len(folders)) == (0, run.verdicts().count("pass"))
    for folder in folders:
        expected = np.load(folder / "dst.expected.npy")
        assert len(np.unique(expected)) > 16
        assert np.array_equal(np.load(folder / "dst.actual.npy"), expected), folder.name
