"""An operator from a user's file goes through every command as a built-in one does."""

import json

import numpy as np
import pytest
from conftest import ROOT, validate

LOG_SOFTMAX = {
    "name": "log_softmax",
    "axes": ["rows", "n"],
    "inputs": {"src": ["rows", "n"]},
    "outputs": {"dst": ["rows", "n"]},
    "formula": [
        "peak[r < rows] = max_over(i < n, src[r, i])",
        "dst[r, i] = src[r, i] - peak[r] - log(sum(j < n, exp(src[r, j] - peak[r])))",
    ],
}
CASE = {"op": "log_softmax", "rows": 3, "n": 50}
SOURCE = """kernel void rows(global const float* src, global float* dst, int n) {
  const size_t start = get_global_id(0) * n;
  float peak = START, total = 0;
  for (int i = 0; i < n; ++i) {
    const float next = fmax(peak, src[start + i]);
    total = total * exp(peak - next) + exp(src[start + i] - next);
    peak = next;
  }
  for (int i = 0; i < COUNT; ++i) dst[start + i] = src[start + i] - (peak + log(total));
}"""


def add_kernel(project, name, start="-INFINITY", count="n", **manifest):
    source = SOURCE.replace("START", start).replace("COUNT", count)
    launch = {"op": "log_softmax", "entry": "rows", "args": ["src", "dst", {"int": "n"}], "global": ["rows"]}
    project.kernel(f"{name}.cl", source, **launch | manifest)


def write_config(project, operator=LOG_SOFTMAX, cases=(CASE,)):
    project.write("ops/mine.json", operator)
    config = {"operators": ["ops/mine.json"], "kernels": project.kernels, "cases": list(cases)}
    return project.write("config.json", config).name


def run(project, command, *options, **config):
    return project.fuselab(command, write_config(project, **config), "-o", "results.json", *options)


def test_a_right_kernel_passes_and_wrong_ones_are_shrunk(project):
    add_kernel(project, "online")
    add_kernel(project, "starts_at_zero", start="0")
    add_kernel(project, "drops_tail", count="(n > 20 ? n / 4 * 4 : n)")
    found = run(project, "check")
    assert (found.code, found.verdicts()) == (1, ["pass", ("fail", "mismatch"), ("fail", "unwritten")])
    assert found.results[0]["case_id"] == "log_softmax/f32/3x50"
    assert found.results[0]["checked"]["probes"] > 64
    assert found.results[2]["fault"]["case"] == {"op": "log_softmax", "dtype": "f32", "rows": 1, "n": 21}
    validate(project.read("config.json"), "config")
    validate(project.read("online.json"), "manifest")


def test_listed_extents_are_all_probed(project):
    add_kernel(project, "listed", count="(n == 96 ? 95 : n)", supports={"dtype": "f32", "n": [50, 96]})
    add_kernel(project, "unlisted", count="(n == 96 ? 95 : n)", supports={"dtype": "f32", "n": [50, 80]})
    assert run(project, "check").verdicts() == [("fail", "unwritten"), "pass"]


def test_a_table_serves_it_until_its_file_changes(project):
    add_kernel(project, "online", parameters={"local_x": [0, 1]}, local=["local_x"], requires=["n % 2 == 0"])
    assert run(project, "tune", "--label", "here").code == 0
    assert project.fuselab("table", "results.json", "-o", "tables/table.json").code == 0
    entry = project.read("tables/table.json")["entries"][0]
    assert (entry["operator"], "stale" in entry, "s1%2==0" in entry["valid_for"]) == ("../ops/mine.json", False, True)
    validate(project.read("tables/table.json"), "table")
    served = project.fuselab("check", "--table", "tables/table.json", "--label", "here", "-o", "results.json")
    assert (served.code, served.results[0]["table"]) == (0, {"match": "exact"})
    assert project.fuselab("table", "tables/table.json", "-o", "table.h").code == 0
    assert '"log_softmax/f32/", {3, 50}' in (project.folder / "table.h").read_text()

    changed = LOG_SOFTMAX | {"formula": [LOG_SOFTMAX["formula"][0], "dst[r, i] = src[r, i] - peak[r]"]}
    project.write("ops/mine.json", changed)
    assert "stale entry" in project.fuselab("table", "tables/table.json", "-o", "again.json").err
    resumed = run(project, "check", "--label", "here", "--resume", operator=changed)
    assert {result["status"] for result in resumed.results} == {"fail"}


def test_shards_dumps_and_input_files_work(project):
    add_kernel(project, "online")
    values = np.linspace(-3, 4, 12, dtype=np.float32).reshape(2, 6)
    np.save(project.folder / "src.npy", values)
    config = write_config(project, cases=[CASE, {"op": "log_softmax", "rows": 2, "n": 6, "inputs": {"src": "src.npy"}}])
    for shard in (1, 2):
        options = ("--shard", f"{shard}/2", "--dump", "dump", "-o", f"shard{shard}.json")
        assert project.fuselab("check", config, *options).code == 0
    merged = project.fuselab("merge", "shard1.json", "shard2.json", "-o", "results.json")
    assert (merged.code, merged.verdicts()) == (0, ["pass", "pass"])
    dumped = [np.load(file) for file in (project.folder / "dump").rglob("*expected*.npy")]
    wanted = values - np.log(np.exp(values).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(next(array for array in dumped if array.shape == (2, 6)), wanted, rtol=1e-6)


def test_it_hides_a_built_in_operator_and_its_kernels(project):
    add_kernel(project, "online", op="activation")
    project.kernels.append("builtin")
    hiding = {"operator": LOG_SOFTMAX | {"name": "activation"}, "cases": [CASE | {"op": "activation"}]}
    assert project.fuselab("check", write_config(project, **hiding), "--dry-run").out.startswith(
        "activation/f32/3x50/online\n1 "
    )
    both = project.fuselab("check", "config.json", "quick", "--dry-run")
    assert (both.code, "two operators are called activation" in both.err) == (2, True)


def test_an_operator_may_have_no_input(project):
    iota = {"name": "log_softmax", "axes": ["rows", "n"], "outputs": {"dst": ["rows"]}, "formula": ["dst[r] = r / n"]}
    for name, value in (("right", "n"), ("wrong", "(n + 0.5f)")):
        source = f"""kernel void rows(global float* dst, int n) {{
          dst[get_global_id(0)] = get_global_id(0) / (float){value};
        }}"""
        add_kernel(project, name, args=["dst", {"int": "n"}])
        project.write(f"{name}.cl", source)
    assert run(project, "check", operator=iota).verdicts() == ["pass", ("fail", "mismatch")]


def test_a_formula_that_is_mostly_undefined_is_unchecked(project):
    formula = ["dst[r, i] = sqrt(src[r, i] - src[r, n - 1 - i])"]
    source = """kernel void rows(global const float* src, global float* dst, int n) {
      const size_t start = get_global_id(0) * n;
      for (int i = 0; i < n; ++i) dst[start + i] = sqrt(src[start + i] - src[start + n - 1 - i]);
    }"""
    add_kernel(project, "roots")
    project.write("roots.cl", source)
    found = run(project, "check", operator=LOG_SOFTMAX | {"formula": formula})
    assert found.code != 0
    assert found.verdicts() == [("skipped", "unchecked")]
    assert "have no finite bound" in found.results[0]["fault"]["message"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("dst[r, i] = src[r, i] * scale", "column 25: unknown name 'scale'"),
        ("dst[r, i] = src[r, i + 1]", "column 20: this index of src is 6, which is out of the range 0 to 5"),
        # No small case shows this one, so the error comes from the middle of the run.
        ("dst[r, i] = src[r, n == 65 ? n : i]", '"n":65}'),
    ],
)
def test_a_bad_formula_exits_2(project, statement, cause):
    add_kernel(project, "copy")
    project.write(
        "copy.cl",
        """kernel void rows(global const float* src, global float* dst, int n) {
      for (int i = 0; i < n; ++i) dst[get_global_id(0) * n + i] = src[get_global_id(0) * n + i];
    }""",
    )
    found = run(project, "check", operator=LOG_SOFTMAX | {"formula": [statement]})
    assert found.code == 2
    assert "mine.json: $.formula[0]: " in found.err
    assert cause in found.err


# Keywords as names, every kind of field and tensor, integers, and a reduction under a condition.
AWKWARD = {
    "name": "awkward",
    "axes": ["M", "half"],
    "fields": {"mode": ["floor", "nearest"], "local": [True, False], "shift": [1, -2], "gain": [0.3, 2]},
    "requires": ["half % 2 == 0"],
    "inputs": {
        "float": ["M", "half"],
        "ids": {"shape": ["M"], "dtype": "s32"},
        "table": {"shape": ["half / 2"], "dtype": "f16", "constant": True, "if": "local"},
        "bias": {"shape": [], "dtype": "bf16"},
    },
    "outputs": {"out": ["M", "half"], "count": {"shape": ["M"], "dtype": "s32", "if": "shift > 0"}},
    "formula": [
        "level[m < M, i < half] = mode == floor ? floor(float[m, i] * gain) : round(float[m, i] * gain)",
        "out[m, i] = activation(level[ids[m], i] + bias + (local ? sum(j < 2, table[floor(i / 2)] * j) : i % 3 + shift))",
        "count[m] = sum(i < half, float[m, i] > 0 && i != 1) + min(abs(shift), ceil_div(half, 4))",
    ],
}


@pytest.mark.parametrize("backend", ["opencl", "neon"])
def test_init_writes_an_operator_and_kernels_that_pass(project, backend):
    assert project.fuselab("init", "--new-op", "my_norm", "--backend", backend, "new").code == 0
    project.write("awkward.json", AWKWARD)
    assert project.fuselab("init", "--op", "awkward.json", "--backend", backend, "generated").code == 0
    first = "local_x=64|threads=2"
    found = project.fuselab(
        "check", "new/config.json", "generated/config.json", "--filter", first, "-o", "results.json"
    )
    assert (found.code, found.verdicts()) == (0, ["pass", "pass"])
    assert project.fuselab("init", "--new-op", "my_norm", "--backend", backend, "new").code == 2


def test_the_shipped_files_follow_the_schema():
    files = list((ROOT / "operators").rglob("*.json"))
    assert len(files) > 1
    for file in files:
        validate(json.loads(file.read_text()), "operator")
