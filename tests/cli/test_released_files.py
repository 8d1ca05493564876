"""Files that release 0.1.0 wrote in the folder /project open whole."""

import json

import pytest
from conftest import ROOT


@pytest.fixture
def released(project):
    for file in (ROOT / "tests" / "released" / "0.1.0").iterdir():
        project.write(file.name, file.read_text().replace('"/project/', f'"{project.folder}/'))
    return project


def moved(record):
    """A result or an entry as it is stored today, with its manifest's path relative to the file."""
    return {
        key: "relu.json" if key == "manifest" else moved(value) if isinstance(value, dict) else value
        for key, value in record.items()
    }


@pytest.mark.parametrize("name", ["run.json", "tune.json", "graph.json"])
def test_results_come_through_unchanged(released, name):
    # As the only shard of a run, the file is read and written again.
    document = released.read(name)
    document["run"]["shard"] = {"index": 1, "count": 1, "work": "", "duties": []}
    merged = released.fuselab("merge", released.write("shard.json", document), "-o", "results.json")
    assert merged.code == 0
    assert merged.results == [moved(result) for result in document["results"]]
    assert [device | {"seconds": 0} for device in merged.document["devices"]] == [
        device | {"seconds": 0} for device in document["devices"]
    ]
    for command in (["report", name, "-o", "page.html"], ["export", name, "--format", "csv", "-o", "all.csv"]):
        assert released.fuselab(*command).code == 0


def test_shards_merge(released):
    merged = released.fuselab("merge", "shard-1.json", "shard-2.json", "-o", "results.json")
    assert (merged.code, len(merged.results), merged.document["run"].get("problems")) == (1, 6, None)


def test_a_table_comes_through_unchanged_and_is_served(released):
    for source in ("table.json", "tune.json"):
        run = released.fuselab("table", source, "-o", "again.json")
        assert (run.code, run.err) == (0, "")
        assert released.read("again.json")["entries"] == [moved(e) for e in released.read("table.json")["entries"]]
    run = released.fuselab("check", "--table", "table.json", "-o", "results.json")
    assert [(r["table"]["match"], r["parameters"]["width"]) for r in run.results] == [("exact", 4)] * 2


def test_a_run_is_a_baseline(released):
    run = released.fuselab("run", "config.json", "--known-failures", "known.json", "--baseline", "run.json")
    # Counts follow the compiler, so they need not be the same.
    assert ("vanished" in run.out, "not compared" in run.out, "newly failing" in run.out) == (False, False, False)
    assert any(f"4 {verdict}" in run.out for verdict in ("same", "slower", "faster"))


def test_a_journal_is_resumed(released):
    journal = released.folder / "killed.json.journal"
    lines = [json.loads(line) for line in journal.read_text().splitlines()]
    finished = {line["id"]: line for line in lines if "/3x8/" in line["id"]}
    # The fingerprint covers QEMU's version, which is another on each system. A unit test pins the rest of it.
    today = released.fuselab("tune", "config.json", "--max-evals", 1, "-o", "results.json").results[0]["conditions"]
    journal.write_text(journal.read_text().replace(lines[0]["conditions"], today))
    run = released.fuselab("tune", "config.json", "-o", "killed.json", "--resume")
    assert run.code == 0
    results = released.read("killed.json")["results"]
    assert results[:3] == [moved(line) | {"conditions": today} for line in finished.values()]
    assert len(results) == 6
