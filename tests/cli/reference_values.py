"""Compares the reference's outputs with values from elsewhere."""

import json

import numpy as np


def assert_reference_gives(project, examples, **config):
    """An example is a case, its inputs by name, and dst. A kernel that does nothing has the reference dumped."""
    cases, wanted = {}, []
    for case, inputs, dst in examples:
        # Equal cases would have one result between them.
        key = repr((case, [array.tobytes() for array in inputs.values()]))
        files = {name: project.folder / f"{len(cases)}-{name}.npy" for name in inputs}
        for name, file in files.items():
            np.save(file, inputs[name])
        cases.setdefault(key, case | {"inputs": {name: str(file) for name, file in files.items()}})
        wanted.append((cases[key], dst))
        project.kernel(f"{case['op']}.c", "void idle(void) {}", op=case["op"], entry="idle", args=[])
    config |= {"kernels": sorted(set(project.kernels)), "cases": list(cases.values())}
    run = project.fuselab("check", project.write("config.json", config), "-o", "results.json", "--dump", "out")

    dumps = {
        min(json.loads(file.read_text())["inputs"].values()): np.load(file.parent / "dst.expected.npy")
        for file in project.folder.glob("out/*/case.json")
    }
    assert len(dumps) == len(cases), run.out + run.err
    for case, dst in wanted:
        np.testing.assert_allclose(dumps[min(case["inputs"].values())], dst, rtol=1e-5, atol=1e-6, err_msg=str(case))
