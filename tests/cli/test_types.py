"""bf16 and mixed types in files, dumps, sweeps and models."""

import numpy as np
from conftest import validate

CAST = """#include "floats_cl.h"
kernel void relu(global const SRC_TYPE* src, global DST_TYPE* dst, int n) {
  const int i = get_global_id(0);
  const float x = LOAD_FLOAT(SRC_TYPE, src + i);
  STORE_FLOAT(DST_TYPE, dst + i, x == WRONG_AT ? 0.0f : x);
}"""
WIDEN = {"op": "activation", "shape": [4], "dtypes": {"src": "bf16"}}


def cast_kernel(project, name, wrong_at):
    supports = {"dtype": ["f32"], "dtypes": {"src": ["bf16"]}, "activation": ["identity"]}
    project.kernel(f"{name}.cl", CAST, supports=supports, defines={"WRONG_AT": wrong_at}, local=[1])
    validate(project.read(f"{name}.json"), "manifest")


def test_bf16_is_read_and_dumped_as_floats(project):
    cast_kernel(project, "right", 0)
    np.save(project.folder / "x.npy", [1.00390625, 1.005, -3, 1e30])
    run = project.check("--dump", "out", cases=[WIDEN | {"inputs": {"src": "x.npy"}}])
    validate(project.read("config.json"), "config")
    assert run.verdicts() == ["pass"], run.out
    (folder,) = (project.folder / "out").iterdir()
    for name in ("src", "dst.actual"):
        assert np.load(folder / f"{name}.npy").tolist() == [1, 1.0078125, -3, 202 * 2.0**92]


def test_the_sweep_covers_the_type_of_the_input(project):
    cast_kernel(project, "wrong", "129 * 0x10000000")
    assert project.check(cases=[WIDEN]).verdicts() == ["pass"]
    run = project.check("--exhaustive", cases=[WIDEN])
    assert (run.verdicts(), "every bf16 value" in run.out) == ([("fail", "mismatch")], True)


def test_a_batch_norm_folds_into_bf16_weights(project):
    random = np.random.default_rng(1)
    tensors = {"x": {"shape": [1, 6, 6, 8]}, "w": {"shape": [8, 1, 1, 8], "values": random.normal(size=64).tolist()}}
    tensors |= {name: {"values": random.uniform(0.5, 2, 8).tolist()} for name in "mvgb"}
    nodes = [
        {"op": "conv", "inputs": ["x", "w"], "outputs": ["t"]},
        {"op": "batch_norm", "inputs": ["t", *"mvgb"], "outputs": ["y"]},
    ]
    tensors = {name: tensor | {"dtype": "bf16"} for name, tensor in tensors.items()}
    project.write("graph.json", {"tensors": tensors, "inputs": ["x"], "outputs": ["y"], "nodes": nodes})
    run = project.fuselab("graph", "graph.json", "-o", "results.json")
    assert (run.code, run.document["graph"]["nodes_after"]) == (0, 1), run.out + run.err
