"""The shared OpenCL headers have a form for CPUs and one for GPUs. Both go through the gate here."""

import json

import pytest
from conftest import ROOT

SHAPE = {"h": 5, "w": 6, "c": 24}
ADD_RELU = {"function": "add", "activation": "relu"}


@pytest.mark.parametrize(
    ("kernel", "case", "forms"),
    [
        ("yolo/yolo_cl", {"dtype": "f16", "shape": SHAPE | {"n": 4}, "layout": "nchw", "classes": 3}, (0, 1)),
        ("add_mul_add/add_mul_add_quantized_cl", {"dtype": "qasymm8", "shape": [4, 48], "activation": "relu"}, (0, 1)),
        ("activation/activation_table_cl", {"dtype": "qasymm8_signed", "shape": [3, 50]}, (0, 1)),
        ("elementwise/elementwise_quantized_cl", {"dtype": "qasymm8_signed", "shape": [3, 50]} | ADD_RELU, (0,)),
        ("batch_norm/batch_norm_cl", {"shape": SHAPE}, (0,)),
        ("depthwise/depthwise_3x3_band_cl", {"shape": SHAPE, "kernel_size": [3, 3]}, (1,)),
    ],
)
def test_each_form_passes(project, kernel, case, forms):
    file = ROOT / "kernels" / f"{kernel}.json"
    manifest = json.loads(file.read_text())
    manifest["source"] = str(file.with_name(manifest["source"]))
    manifest["parameters"] = {name: values[:1] for name, values in manifest["parameters"].items()}
    # AVX-512 has further forms for 16 lanes.
    sizes = sorted({*manifest["parameters"]["vec_size"], 16})
    manifest["parameters"] |= {"on_cpu": forms, "vec_size": sizes}
    project.kernels.append(project.write("kernel.json", manifest).name)
    run = project.check(cases=[{"op": manifest["op"], "activation": "logistic"} | case])
    assert (run.code, run.verdicts()) == (0, ["pass"] * len(forms) * len(sizes))
