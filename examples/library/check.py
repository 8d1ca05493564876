"""Runs opencl.c or neon.c on a library's test values, and holds its outputs to the gate's bounds.

Usage: check.py LIBRARY COMMAND...
"""

import struct
import subprocess
import sys
from array import array
from pathlib import Path

# For each layer: how its folder's name starts, the sizes of its inputs, and that of its output.
LAYERS = [
    ("conv_f32_1x7x7x576_kernel_size_1x1_out_channels_160_", {"src": 28224, "weights": 92160, "bias": 160}, 7840),
    (
        "depthwise_f32_1x7x7x960_kernel_size_3x3_padding_same_brelu_6__",
        {"src": 47040, "weights": 8640, "bias": 960},
        47040,
    ),
    ("elementwise_add_f32_1x7x7x160_", {"lhs": 7840, "rhs": 7840}, 7840),
]


def main() -> int:
    values = Path(sys.argv[1]) / "tests" / "values"
    folders = [min(values.glob(start + "??????")) for start, _, _ in LAYERS]
    inputs = b""
    for folder, (_, sizes, _) in zip(folders, LAYERS):
        for name, size in sizes.items():
            period = (folder / f"{name}.bin").read_bytes()
            inputs += (period * (4 * size // len(period) + 1))[: 4 * size]
    outputs = array("f", subprocess.run(sys.argv[2:], input=inputs, stdout=subprocess.PIPE, check=True).stdout)
    all_pass = True
    for folder, (_, _, size) in zip(folders, LAYERS):
        records = list(struct.iter_unpack("4d", (folder / "dst.expected.bin").read_bytes()))
        passed = sum(abs(outputs[int(index)] - value) <= bound for index, value, bound, _ in records)
        print(f"{folder.name}: {passed} of {len(records)} compared lie within the bound; the output has {size}")
        all_pass &= passed == len(records)
        outputs = outputs[size:]
    return 0 if all_pass else 1


if __name__ == "__main__":
    sys.exit(main())
