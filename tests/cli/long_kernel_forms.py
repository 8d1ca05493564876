"""The default variant of every built-in kernel passes the gate, on PoCL and on emulated NEON."""

import json
import re

import pytest
from conftest import ROOT

IMAGE = {"h": 5, "w": 6, "c": 24}
ROWS = {"rows": 3, "n": 50}
HALVING = IMAGE | {"n": 1, "kernel_h": 2, "kernel_w": 2, "stride_h": 2, "stride_w": 2}
LAYOUTS = ["nhwc", "nchw"]

# Each kernel is checked on the first case that it takes, so the order of the types spreads them over the kernels.
CASES = {
    "activation": {"shape": [3, 50], "dtype": ["f32", "f16", "qasymm8_signed"], "activation": ["logistic", "relu"]},
    "elementwise": {"shape": [4, 48], "rhs_shape": [48], "function": "sub", "dtype": ["f16", "qasymm8_signed", "s16"]},
    "batch_norm": {"shape": IMAGE, "dtype": ["f32", "f16"]},
    "fold_batch_norm": {"shape": [8, 3, 3, 24], "dtype": "f16", "activation": "identity"},
    "add_mul_add": {"shape": [4, 48], "dtype": ["f32", "f16", "qasymm8"]},
    "yolo": {"shape": IMAGE | {"n": 4}, "classes": 3, "dtype": "f16", "activation": "logistic"},
    "winograd_output": {"shape": IMAGE, "layout": LAYOUTS, "tile": "2x2_3x3", "dtype": ["f32", "f16"]},
    "depthwise": {
        "shape": IMAGE,
        "layout": LAYOUTS,
        "kernel_size": [[3, 3], [5, 5]],
        "dtype": ["f32", "f16", "qasymm8"],
    },
    "conv": {
        "shape": IMAGE,
        "layout": LAYOUTS,
        "kernel_size": [[1, 1], [3, 3]],
        "out_channels": 8,
        "has_residual": [False, True],
        "dtype": ["f32", "f16", "qasymm8_signed"],
    },
    "fully_connected": {"shape": [5, 40], "out_channels": 24, "dtype": ["qasymm8", "f16"]},
    "softmax": ROWS | {"activation": "identity", "dtype": ["f32", "f16"]},
    "rms_norm": ROWS | {"dtype": "bf16"},
    "add_rms_norm": ROWS | {"dtype": "f16"},
    "layer_norm": ROWS,
    "glu": ROWS | {"dtype": "f16", "activation": "swish"},
    "rope": {"tokens": 3, "heads": 5, "head_size": 64, "activation": "identity"},
    "max_pool": HALVING | {"dtype": ["f32", "f16"]},
    "average_pool": HALVING | {"dtype": "f16"},
    "matmul": {"batch": 2, "m": 5, "n": 24, "k": 40, "dtype": ["f32", "f16"]},
    "matmul_q4": {"m": 5, "n": 24, "blocks": 3, "quantize_src": True, "dtype": "f16"},
    "transposed_conv": HALVING | {"out_channels": 8},
}

MANIFESTS = [file for file in ROOT.glob("kernels/*/*.json") if file.parent.name != "internal"]


@pytest.mark.parametrize("op", sorted({file.parent.name for file in MANIFESTS}))
def test_each_default_variant_passes(project, op):
    cases = [{"op": op, "activation": "relu"} | CASES[op]]
    first_ids = {}
    for result_id in re.findall(rf"^{op}/\S+$", project.check("--dry-run", cases=cases).out, re.MULTILINE):
        first_ids.setdefault(result_id.split("/")[-2], result_id)
    chosen = f"^({'|'.join(map(re.escape, first_ids.values()))})$"
    run = project.check("--device", "opencl", "--device", "neon:max", "--filter", chosen, cases=cases)

    manifests = {file.stem: json.loads(file.read_text()) for file in MANIFESTS if file.parent.name == op}
    assert sorted(result["kernel"] for result in run.results) == sorted(manifests)
    for result in run.results:
        stated = manifests[result["kernel"]].get("parameters", {})
        assert all(result["parameters"][name] == values[0] for name, values in stated.items() if values)
        # PoCL lacks some extensions. The emulator has every feature that a built-in kernel needs.
        lacks_extension = result["status"] == "skipped" and "the device lacks cl_khr_" in result["fault"]["message"]
        assert result["status"] == "pass" or lacks_extension, run.out
