"""The cases that the kernels are measured on, and tuning them."""

import json
import tempfile
from pathlib import Path

from common import ROOT, Json, fuselab, winners

# Channels, the input's height and width, and the stride.
DEPTHWISE_SHAPES = [(32, 112, 1), (96, 112, 2), (144, 56, 1), (384, 14, 1), (960, 7, 1)]
BYTES = {"f32": 4, "f16": 2, "qasymm8": 1}


def depthwise_case(batch: int, shape: tuple[int, int, int], dtype: str, layout: str) -> Json:
    channels, side, stride = shape
    return {
        "op": "depthwise",
        "dtype": dtype,
        "layout": layout,
        "shape": {"n": batch, "h": side, "w": side, "c": channels},
        "kernel_size": [3, 3],
        "stride": [stride, stride],
        "padding": [1, 1, 1, 1],
        "activation": "relu6",
    }


def streaming_cases(mebibytes: int, dtypes: list[str]) -> list[Json]:
    """Each operator that only streams through memory, on tensors of this size."""
    cases = []
    for dtype in dtypes:
        batch = mebibytes // BYTES[dtype]
        common: Json = {"dtype": dtype, "shape": [batch, 128, 128, 64], "activation": "relu6"}
        add = common | {"op": "elementwise", "function": "add"}
        cases += [
            common | {"op": "activation"},
            common | {"op": "activation", "activation": "logistic"},
            add,
            common | {"op": "add_mul_add"},
            # By channel in NCHW, over three channels, and as in squeeze-and-excite.
            add | {"shape": [batch, 336, 56, 56], "rhs_shape": [336, 1, 1]},
            add | {"shape": [batch, 5376, 14, 14], "rhs_shape": [5376, 1, 1]},
            add | {"shape": [batch, 592, 592, 3], "rhs_shape": [3]},
            add | {"function": "mul", "shape": [batch * 8, 14, 14, 672], "rhs_shape": [batch * 8, 1, 1, 672]},
        ]
        if dtype != "qasymm8":
            cases += [
                common | {"op": "activation", "activation": "gelu"},
                common | {"op": "activation", "activation": "softplus"},
                common | {"op": "batch_norm", "epsilon": 1e-5},
                common | {"op": "yolo", "shape": [batch, 64, 64, 255], "classes": 80, "activation": "logistic"},
                # Its source is 2.25 times as large as its output.
                common | {"op": "winograd_output", "shape": [batch // 2, 128, 128, 64], "tile": "4x4_3x3"},
            ]
    return cases


def matrix_cases() -> list[Json]:
    """ResNet-50's 1x1 convolutions of stride 1, and its fully connected layer."""
    cases = json.loads((ROOT / "configs" / "resnet50.json").read_text())["cases"]
    return [c for c in cases if c["op"] == "fully_connected" or (c.get("kernel_size") == [1, 1] and "stride" not in c)]


def write_config(folder: Path, cases: list[Json], kernels: list[str] | None = None) -> Path:
    (folder / "config.json").write_text(json.dumps({"kernels": kernels or ["builtin"], "cases": cases}))
    return folder / "config.json"


def tune_cases(
    cases: list[Json], *options: object, kernels: list[str] | None = None, keep: Path | None = None
) -> list[Json]:
    """Each case's winner, which has passed the whole gate. It has the device's name under "on"."""
    with tempfile.TemporaryDirectory() as folder:
        run = fuselab("tune", write_config(Path(folder), cases, kernels), *options, output=keep)
    found = winners(run)
    if len(found) != len(cases):
        raise SystemExit(f"{len(cases)} cases gave {len(found)} winners")
    return [winner | {"on": run["devices"][0]["name"]} for winner in found]


def median(result: Json) -> float:
    return float(result["timing"]["median"])


def variant(result: Json) -> str:
    return str(result["id"].removeprefix(result["case_id"] + "/"))
