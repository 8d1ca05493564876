"""Random cases near a given one. They are drawn without any knowledge of the probes or of the kernel."""

import json
import math
import random
from collections.abc import Callable
from typing import Any

from common import ROOT, Json

# Of all extents, and of the fields that multiply the work.
LARGEST_PRODUCT = 150_000
TRIES_FOR_EACH = 20
CHOICES = {
    "layout": ["nhwc", "nchw"],
    "policy": ["saturate", "wrap"],
    "into": ["conv", "depthwise"],
    "tile": [f"{a}x{a}_{b}x{b}" for a, b in ((2, 3), (4, 3), (4, 5), (2, 7))]
    + [f"{a}x1_{b}x1" for a, b in ((2, 3), (4, 3), (4, 5), (2, 7))]
    + [f"1x{a}_1x{b}" for a, b in ((2, 3), (4, 3), (4, 5), (2, 7))],
}
FORMS = ("strided", "in_place", "per_channel")
# What a result's case leaves out while it has its default.
UNSTATED: dict[str, Json] = {
    "conv": {"groups": 1, "has_residual": False, "has_slopes": False},
    "elementwise": {"rhs_shape": []},
    "add_mul_add": {"rhs_shape": [], "mul_shape": [], "add_shape": []},
}


def axes_of(case: Json) -> list[str]:
    file = ROOT / "operators" / f"{case['op']}.json"
    return list(json.loads(file.read_text())["axes"]) if file.exists() else []


def shape_of(case: Json) -> list[int]:
    return case.get("shape") or [case[axis] for axis in axes_of(case)]


def product_of(case: Json) -> int:
    filters = [value for key, value in case.items() if key in ("kernel_h", "kernel_w", "depth_multiplier")]
    outputs = case.get("out_channels", 1) if "shape" in case else 1
    return int(
        math.prod([*shape_of(case), *case.get("kernel_size", []), *filters, outputs, 32 if "blocks" in case else 1])
    )


def extent(lot: random.Random) -> int:
    value = int(lot.choice([4, 20, 80, 600, 20_000]) ** lot.random() + 0.5)
    return value * lot.choice([1, 1, 1, 1, 2, 4, 16])


def changed(case: Json, key: str, lot: random.Random) -> Any:
    old = case[key]
    if key == "shape":
        kept = old if lot.random() < 0.7 else [lot.randint(1, 4) for _ in range(lot.randint(1, 6))]
        return [extent(lot) if lot.random() < 0.5 else value for value in kept]
    if key.endswith("_shape"):
        return [lot.choice([1, value, value, value if value > 1 else 3]) for value in case["shape"]]
    if key == "strided" and lot.random() < 0.7:
        return {lot.choice(["src", "lhs", "rhs", "dst"]): {"offset": lot.randint(0, 9), "gap": lot.randint(0, 9)}}
    if key == "padding":
        return lot.choice(["valid", "same", [lot.randint(0, 1)] * 4, [lot.randint(0, 5) for _ in range(4)]])
    if key in CHOICES:
        return lot.choice(CHOICES[key])
    if key == "activation" and isinstance(old, dict):
        return old | {name: round(lot.uniform(-4, 8), 2) for name in ("a", "b") if name in old}
    if isinstance(old, bool) or key == "strided":
        return not old
    if key in ("out_channels", *axes_of(case)):
        return extent(lot)
    small = [int(12 ** lot.random()) for _ in range(2)]
    if isinstance(old, list):
        return lot.choice([small, small[:1] * 2])
    if isinstance(old, int):
        return lot.choice([0, small[0], small[0], extent(lot)])
    return old * 10 ** lot.uniform(-1, 1) if isinstance(old, float) else old


def round_channels_up(case: Json, multiple: int) -> None:
    axis = 1 if case["layout"] == "nchw" and len(case["shape"]) > 1 else -1
    case["shape"][axis] += -case["shape"][axis] % multiple


def random_cases(start: Json, count: int, is_claimed: Callable[[Json], bool], lot: random.Random) -> list[Json]:
    """A random walk, each step of which changes the extents and one field of an earlier case."""
    cases = [start]
    defaults: Json = dict.fromkeys(FORMS, False) | UNSTATED.get(start["op"], {})
    # A field of which the kernel refuses most values is drawn less and less.
    weights = dict.fromkeys(sorted((defaults | start).keys() - {"op", "dtype", "parameters"}), 1.0)
    for _ in range(TRIES_FOR_EACH * count):
        case = defaults | lot.choice(cases[-8:])
        field = lot.choices(list(weights), list(weights.values()))[0]
        for key in [field, *(["shape"] if "shape" in case else lot.sample(axes_of(case), lot.randint(1, 2)))]:
            case[key] = changed(case, key, lot)
        for key in [key for key in case if key.endswith("_shape")]:
            case[key] = changed(case, key, lot) if case[key] else []
        case = {key: value for key, value in case.items() if value != [] and (value or key not in FORMS)}
        if groups := case.get("groups"):
            round_channels_up(case, groups)
            case["out_channels"] += -case["out_channels"] % groups
        if "classes" in case:
            round_channels_up(case, case["classes"] + 5)
        if product_of(case) > LARGEST_PRODUCT:
            continue
        if is_claimed(case):
            cases.append(case)
        else:
            weights[field] *= 0.85
        if len(cases) == count:
            break
    return cases
