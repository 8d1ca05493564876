"""Writes small .npy files of several types and orders into a folder, for the fuzzer to start from."""

import sys

import numpy as np

for name in ("<f2", "<f4", ">f8", "|u1", "<i2", ">i8"):
    values = np.arange(6).reshape(2, 3).astype(name)
    np.save(f"{sys.argv[1]}/{name[1:]}.npy", values if name[0] == "<" else values.T)
