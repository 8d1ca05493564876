"""Exports and the workflow, against their consumers and schemas from PyPI."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import kernel_tuner
import pytest
from conftest import ROOT
from made_up_runs import export, failed, timed

RESULTS = [timed(1, 1_000_000 * size, vec_size=size) for size in (4, 8)] + [failed(1, vec_size=16)]


def test_t4_follows_its_published_schema(project):
    schema = Path(kernel_tuner.__file__).parent / "schema/T4/1.0.0/results-schema.json"
    document = json.loads(export(project, RESULTS, "t4").read_text())
    jsonschema.validate(document, json.loads(schema.read_text()))
    assert len(document["results"]) == len(RESULTS)


def test_kernel_tuner_replays_the_cache(project):
    # Kernel Tuner insists on this ending.
    file = export(project, RESULTS, "kernel-tuner").rename(project.folder / "cache.json")
    cache = json.loads(file.read_text())
    source = "__global__ void relu_cl() {}"
    options = {"cache": str(file), "simulation_mode": True}
    _, found = kernel_tuner.tune_kernel("relu_cl", source, cache["problem_size"], [], cache["tune_params"], **options)
    assert (found["best_config"]["vec_size"], found["best_config"]["time"]) == (4, pytest.approx(4, rel=0.02))


def test_the_workflow_follows_githubs_schema():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.github-workflows"]
    assert subprocess.run([*command, ROOT / "packaging/github-workflow.yml"]).returncode == 0
