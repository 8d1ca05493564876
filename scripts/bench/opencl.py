"""Measures the built-in OpenCL kernels on any device: beside a copy, unfused, ACL's kernels, and CPU libraries."""

import argparse
import json
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import HERE, ROOT, Json, print_table
from workloads import DEPTHWISE_SHAPES, depthwise_case, median, streaming_cases, tune_cases, variant


def tuned(options: argparse.Namespace, cases: list[Json], kernels: list[str] | None = None) -> list[Json]:
    found = tune_cases(cases, "--device", options.device, "--max-evals", options.max_evals, kernels=kernels)
    print(f"{len(found)} tuned on {found[0]['on']}", flush=True)
    return found


def streaming(options: argparse.Namespace) -> None:
    rows = []
    cases = streaming_cases(options.mebibytes, options.types.split(","))
    with ThreadPoolExecutor(options.at_once) as pool:
        found = list(pool.map(lambda case: tuned(options, [case])[0], cases))
    for best in found:
        rate, share = best["timing"]["bytes_per_second"] / 1e9, best["timing"]["share_of_copy_rate"]
        rows.append([best["case_id"], variant(best), f"{rate:.0f}", f"{rate / share:.0f}", f"{share:.0%}"])
    print_table(["Case", "Variant", "GB/s", "A copy", "Of the copy rate"], rows)


def fusion(options: argparse.Namespace) -> None:
    """Each fused kernel beside its operators one after another, all with the same output shape."""
    shape = [options.batch, 56, 56, 64]
    relu6 = {"op": "activation", "activation": "relu6"}
    add = {"op": "elementwise", "function": "add"}
    by_channel = [{"op": "elementwise", "function": name, "rhs_shape": [64]} for name in ("mul", "add")]
    producers: dict[str, Json] = {
        "add": add,
        "batch_norm": {"op": "batch_norm"},
        "depthwise": {"op": "depthwise", "kernel_size": [3, 3], "padding": "same"},
        "conv 1x1": {"op": "conv", "kernel_size": [1, 1], "out_channels": 64},
        "winograd_output": {"op": "winograd_output", "tile": "4x4_3x3"},
    }
    chains = {name: (case, [case, relu6]) for name, case in producers.items()}
    chains["add_mul_add"] = ({"op": "add_mul_add"}, [add, *by_channel, relu6])
    wanted = [case for fused, steps in chains.values() for case in (fused | {"activation": "relu6"}, *steps)]
    distinct = list({json.dumps(case): case for case in wanted}.values())
    times = [median(best) for best in tuned(options, [case | {"shape": shape} for case in distinct])]
    rows = []
    for name, (fused, steps) in chains.items():
        together = times[distinct.index(fused | {"activation": "relu6"})]
        apart = sum(times[distinct.index(step)] for step in steps)
        rows.append([f"{name} + relu6", f"{together / 1e3:.1f}", f"{apart / together:.2f}"])
    print_table(["Fused", "us", "Gain"], rows)


def acl(options: argparse.Namespace) -> None:
    """The examples' manifests of ACL 20.08 get vector and local sizes to choose from."""
    examples, work = ROOT / "examples/acl", ROOT / "build/examples/acl"
    subprocess.run([examples / "fetch.sh", work], check=True)
    kernels = []
    widths = {
        "activation_layer": "vec_size",
        "batchnormalization_layer_nhwc": "vec_size",
        "dwc_MxN_native_fp_nhwc": "n0",
    }
    for name, width in widths.items():
        manifest = {
            "extends": str(examples / "20.08" / f"{name}.json"),
            "parameters": {width: [4, 2, 8, 16], "local_x": [0, 2, 4, 8, 16], "local_y": [8, 4, 28]},
            "local": ["local_x", "local_y", 1],
            "exact_global": True,
        }
        kernels.append(str(work / f"tunable-{name}.json"))
        Path(kernels[-1]).write_text(json.dumps(manifest))
    cases = [depthwise_case(options.batch, (64, 56, 1), "f32", "nhwc")]
    for op, activation in (("activation", "relu6"), ("activation", "logistic"), ("batch_norm", "relu6")):
        cases.append({"op": op, "activation": activation, "shape": [options.batch, 56, 56, 64]})
    everything = argparse.Namespace(device=options.device, max_evals=4 * options.max_evals)
    pairs = zip(tuned(everything, cases), tuned(everything, cases, kernels), strict=True)
    rows = (
        [ours["case_id"], variant(ours), variant(theirs), f"{median(theirs) / median(ours):.2f}"]
        for ours, theirs in pairs
    )
    print_table(["Case", "Ours", "ACL's", "Times ACL"], rows)


def cpu_depthwise(options: argparse.Namespace) -> None:
    rows, ratios = [], []
    with tempfile.TemporaryDirectory() as folder:
        peer = Path(folder) / "peer"
        libraries = ["-lXNNPACK", "-lpthreadpool", "-ldnnl"]
        subprocess.run(["g++", "-std=c++20", "-O2", HERE / "cpu_peers.cpp", *libraries, "-o", peer], check=True)
        for shape in DEPTHWISE_SHAPES:
            (best,) = tuned(options, [depthwise_case(options.batch, shape, "f32", "nhwc")])
            times = subprocess.check_output([peer, *map(str, (options.batch, *shape))]).split()
            both = [int(time) / median(best) for time in times]
            ratios.append(min(both))
            rows.append([shape, variant(best), f"{median(best) / 1e3:.0f}", *(f"{ratio:.2f}" for ratio in both)])
    print_table(["Shape", "Variant", "us", "Times XNNPACK", "Times oneDNN"], rows)
    print(f"Geometric mean, beside the faster of the two: {statistics.geometric_mean(ratios):.2f}")


def main() -> None:
    parts = {part.__name__: part for part in (streaming, fusion, acl, cpu_depthwise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--mebibytes", type=int, default=256, help="of each streamed tensor")
    parser.add_argument("--types", default="f32,f16,qasymm8", help="that are streamed")
    parser.add_argument("--at-once", type=int, default=1, help="streamed cases; a GPU mostly waits for the reference")
    parser.add_argument("--batch", type=int, default=64, help="for the other parts")
    parser.add_argument("--max-evals", type=int, default=16)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
