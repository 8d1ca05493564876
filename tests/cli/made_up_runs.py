"""Results files with chosen times, for the commands that only read results."""

import random

from conftest import validate

HOSTILE = '=1+1</script><img src=x onerror="document.title=1">|*&\x1b'


def timed(size, cost, *, kernel="relu_cl", unit="ns", vec_size=4, local_x=64, source="a", noise=None):
    case_id = f"activation/f32/{size}/relu"
    noise = noise or random.Random(f"{size} {cost} {source}")
    samples = [cost] if unit == "instructions" else [round(cost * noise.gauss(1, 0.01)) for _ in range(21)]
    return {
        "id": f"{case_id}/{kernel}/local_x={local_x},vec_size={vec_size}",
        "device": "opencl:0",
        "case": {"op": "activation", "dtype": "f32", "shape": [size], "activation": "relu"},
        "case_id": case_id,
        "kernel": kernel,
        "parameters": {"local_x": local_x, "vec_size": vec_size},
        "source_hash": source,
        "status": "pass",
        "error": {"max_abs": 1e-7, "max_ulp": 1, "bound_used": 0.1},
        "timing": {"unit": unit, "median": sorted(samples)[len(samples) // 2], "samples": samples}
        | {"share_of_copy_rate": 0.5},
    }


def failed(size, message="wrong", **options):
    result = timed(size, 1, **options)
    del result["timing"]
    return result | {"status": "fail", "fault": {"kind": "mismatch", "message": message}, "reproduce": "fuselab check"}


def write_run(project, name, results, *, day=1, key="opencl:board", **about):
    emulated = any(result.get("timing", {}).get("unit") == "instructions" for result in results)
    device = {"id": "opencl:0", "key": key, "backend": "opencl", "name": "board", "driver": "1", "emulated": emulated}
    run = {"command": "run", "started": f"2026-01-{day:02}T00:00:00Z", "seed": 1, "complete": True}
    run |= {"commit": f"{day:02}" * 20} | about
    document = {"format": "fuselab-results", "version": 1, "run": run, "devices": [device], "results": results}
    validate(document, "results")
    project.write(name, document)
    return name


def export(project, results, form, name="run.json"):
    run = project.fuselab("export", write_run(project, name, results), "--format", form, "-o", f"{name}.{form}")
    assert run.code == 0, run.err
    return project.folder / f"{name}.{form}"
