"""A verdict is reused while all that it rests on is unchanged, and no longer."""

import re

import numpy
import pytest
from conftest import RELU

# With one shape there are no probes, which keeps these tests quick.
ONE_SHAPE = {"supports": {"dtype": ["f32"], "shape": [RELU["shape"]]}}


def reused(run):
    return [result["checked"].get("reused", False) for result in run.results]


@pytest.fixture
def kept(project):
    """Has a kernel whose verdict is in the cache."""
    project.write("floor.h", "#define FLOOR 0.0f")
    project.opencl("relu", "dst[i] = fmax(src[i], FLOOR);", '#include "floor.h"', **ONE_SHAPE)
    assert project.check().verdicts() == ["pass"]
    return project


def test_only_the_edited_kernel_is_checked_again(kept):
    kept.opencl("other", **ONE_SHAPE)
    first, second = kept.check(), kept.check()
    assert (reused(first), reused(second)) == ([True, False], [True, True])
    assert "Reused 2 verdicts" in second.out
    assert first.results[1]["error"] == second.results[1]["error"]
    kept.write("floor.h", "#define FLOOR 1.0f")
    assert kept.check().verdicts() == [("fail", "mismatch"), "pass"]


@pytest.mark.parametrize("options", [["--recheck"], ["--seed", 2], ["--timeout", 29], ["--dump", "dump"]])
def test_these_options_reuse_nothing(kept, options):
    assert reused(kept.check(*options)) == [False]


def test_a_changed_manifest_is_checked_again(kept):
    kept.write("relu.json", kept.read("relu.json") | {"global": ["dst.size - 1"]})
    assert kept.check().verdicts() == [("fail", "unwritten")]


def test_a_changed_input_file_is_checked_again(kept):
    def check_on(value):
        numpy.save(kept.folder / "src.npy", numpy.full(RELU["shape"], value, numpy.float32))
        return reused(kept.check(cases=[RELU | {"inputs": {"src": "src.npy"}}]))

    assert [check_on(1), check_on(1), check_on(2)] == [[False], [True], [False]]


def test_a_header_that_a_macro_names_is_followed(project):
    project.write("floor_1.h", "#define FLOOR 0.0f")
    before = "#define TEXT(x) #x\n#define NAME(x) TEXT(floor_##x.h)\n#define FILE(x) NAME(x)\n#include FILE(FORM)"
    project.opencl("relu", "dst[i] = fmax(src[i], FLOOR);", before, defines={"FORM": 1}, **ONE_SHAPE)
    assert [reused(project.check()), reused(project.check())] == [[False], [True]]
    project.write("floor_1.h", "#define FLOOR 1.0f")
    assert project.check().verdicts() == [("fail", "mismatch")]


def test_times_are_measured_anew(kept):
    first, second = kept.run(), kept.run()
    assert reused(second) == [True]
    assert first.results[0]["timing"]["samples"] != second.results[0]["timing"]["samples"]


def test_a_failure_removes_the_earlier_pass(project):
    switch = project.folder / "broken"
    project.neon("relu", f'if (access("{switch}", F_OK) == 0) return;', **ONE_SHAPE)
    assert project.check().verdicts() == ["pass"]
    switch.touch()
    assert [project.check("--recheck").code, project.check().code] == [1, 1]


def test_a_damaged_verdict_counts_as_absent(kept, cache):
    for file in cache.glob("fuselab/verdicts/*"):
        file.write_bytes(file.read_bytes().replace(b"pass", b"fail"))
    run = kept.check()
    assert (run.verdicts(), reused(run)) == (["pass"], [False])


def test_a_random_seed_is_printed_and_recorded(kept):
    runs = [kept.check("--seed", "random") for _ in range(2)]
    seeds = [int(re.search(r"Seed: (\d+)", run.out)[1]) for run in runs]
    assert seeds == [run.document["run"]["seed"] for run in runs]
    assert seeds[0] != seeds[1]
    refused = kept.check("--seed", "random", "--shard", "1/2")
    assert refused.code == 2
    assert "--shard needs the same number" in refused.err
