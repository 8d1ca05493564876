"""TFLite models: their values, custom operators, and files that are broken."""

import resource

import numpy as np
import pytest
from onnx_cases import ON_REFERENCE
from tflite_models import (
    SINGLE_NODES,
    Model,
    X,
    flexible_map,
    float_block,
    quantized_block,
    single_node,
    sparse_product,
)

MEMORY_CAP = 1 << 30


def run_model(project, model, *options):
    return project.fuselab("graph", model.write(project.folder), "-o", "results.json", "--dump", "out", *options)


def dumped(project):
    return (np.load(project.folder / "out" / name) for name in ("inputs/x.npy", "y.npy"))


def operators_on_device(run):
    return [node["case_id"].split("/")[0] for node in run.document["graph"]["nodes"] if "variant" in node]


def test_a_float_model_runs_on_the_device(project):
    model, compute = float_block()
    run = run_model(project, model)
    assert run.code == 0, run.out + run.err
    x, y = dumped(project)
    np.testing.assert_allclose(y, compute(x), atol=1e-5)
    assert operators_on_device(run) == ["depthwise", "conv", "max_pool", "average_pool", "fully_connected", "softmax"]
    assert "fused: CONV_2D + ADD + PRELU" in run.out


@pytest.mark.parametrize(("dtype", "device"), [("int8", "neon"), ("uint8", "opencl")])
def test_8_bit_values_stay_8_bit(project, dtype, device):
    model, compute = quantized_block(dtype)
    run = run_model(project, model, "--device", device)
    assert run.code == 0, run.out + run.err
    x, y = dumped(project)
    assert (y.dtype, y.tolist()) == (dtype, compute(x).tolist())
    conv, *others = run.document["graph"]["nodes"]
    assert ("per_channel" in conv["case_id"], "/relu" in conv["case_id"], len(others)) == (dtype == "int8", True, 2)
    assert operators_on_device(run) == ["conv", "average_pool"]


def test_an_8_bit_mean_changes_its_scale_on_the_device(project):
    model = Model((1, 3, 5, 20), "int8", (0.05, 3))
    model.node("MEAN", [0, [1, 2]], (1, 20), (0.02, -7), Reducer={})
    run = run_model(project, model)
    assert (run.code, operators_on_device(run)) == (0, ["depthwise"]), run.out + run.err
    x, y = dumped(project)
    np.testing.assert_allclose(y, (x.mean(axis=(1, 2)) - 3) * 2.5 - 7, atol=0.75)


def test_an_8_bit_operator_without_an_8_bit_form_runs_in_floats(project):
    model = Model((1, 4), "int8", (0.05, 3))
    model.node("SOFTMAX", [0], (1, 4), (1 / 256, -128), Softmax={"value": 1})
    run_model(project, model, *ON_REFERENCE)
    x, y = dumped(project)
    assert y.tolist() == np.minimum(np.rint(256 * np.exp(x / 20) / np.exp(x / 20).sum()) - 128, 127).tolist()


def test_sparse_weights_become_dense(project):
    model, compute = sparse_product()
    run_model(project, model, *ON_REFERENCE)
    x, y = dumped(project)
    np.testing.assert_allclose(y, compute(x), rtol=1e-5)


@pytest.mark.parametrize("name", SINGLE_NODES)
def test_an_operator_gives_its_values(project, name):
    np.save(project.folder / "x.npy", X)
    run = run_model(project, single_node(name), "--inputs", "x=x.npy", *ON_REFERENCE)
    assert (run.code, "unknown" in run.document["graph"]) == (3, False), run.out + run.err
    np.testing.assert_allclose(list(dumped(project))[1], SINGLE_NODES[name][2], atol=1e-4)


def test_a_custom_operator_is_named_and_a_file_can_stand_for_it(project):
    model = Model((2, 5))
    t = model.node("ScaleUp", [0], (2, 5), custom=flexible_map(gain=3))
    model.node("RELU", [t], (2, 5))
    run = run_model(project, model)
    assert (run.code, "unknown operator ScaleUp" in run.err) == (3, True)
    assert (operators_on_device(run), "1 of 2 nodes (50%)" in run.out) == (["activation"], True)
    assert not (project.folder / "out" / "y.npy").exists()
    tensors = {"inputs": {"src": ["n"]}, "outputs": {"dst": ["n"]}, "formula": ["dst[i] = src[i] * gain"]}
    project.write("op.json", {"name": "scale_up", "axes": ["n"], "fields": {"gain": [2]}} | tensors)
    run = run_model(project, model, "--operator", "op.json")
    assert (run.code, "for want of a kernel: 1 scale_up node" in run.err) == (3, True)
    x, y = dumped(project)
    np.testing.assert_allclose(y, np.maximum(3 * x, 0), rtol=1e-6)


def test_mediapipes_crop_is_the_upright_box_around_its_landmarks(project):
    """The line from the first point to the second goes down, so the crop is turned by a right angle."""
    points = np.float32([[[3, 1, 0], [3, 3, 0], [1, 1, 0]]])
    options = {"left_rotation_idx": 0, "right_rotation_idx": 1, "subset_idxs": [1, 2], "target_rotation_radians": 0}
    options |= {"output_height": 2, "output_width": 2, "scale_x": 1, "scale_y": 1}
    model = Model((1, 4, 4, 2))
    matrix = model.node("Landmarks2TransformMatrix", [points], (1, 4, 4), custom=flexible_map(**options))
    model.node("TransformTensorBilinear", [0, matrix], (1, 2, 2, 2), custom=flexible_map(**options))
    run_model(project, model, *ON_REFERENCE)
    x, y = dumped(project)
    np.testing.assert_allclose(y, np.rot90(x[:, 1:3, 1:3], axes=(1, 2)), atol=1e-5)


def sparse_level(model):
    return model.tensors[1]["sparsity"]["levels"][1]


BROKEN = {
    "past the memory limit": (float_block, lambda m: m.tensors[0].update(shape=[2**31 - 1] * 4)),
    "GiB of memory": (float_block, lambda m: m.tensors[0].update(shape=[1, 2**19, 2**18, 4])),
    "needs 1073741824": (float_block, lambda m: m.tensors[1].update(shape=[1, 2**14, 2**13, 4])),
    "negative": (float_block, lambda m: m.tensors[1].update(shape=[-1, 3, 3, 4])),
    "names tensor 999": (float_block, lambda m: m.nodes[1].update(inputs=[0, 999])),
    "names buffer 77": (float_block, lambda m: m.tensors[1].update(buffer=77)),
    "names operator code 50": (float_block, lambda m: m.nodes[1].update(code=50)),
    "lie outside the file": (float_block, lambda m: m.buffers[1].update(offset=2**63, size=2**63 + 72)),
    "strides must be": (float_block, lambda m: m.nodes[1]["options"].update(stride_h=0)),
    "the model declares 1x4x6x5": (float_block, lambda m: m.tensors[4].update(shape=[1, 4, 6, 5])),
    "cycle": (float_block, lambda m: m.nodes[0].update(inputs=m.nodes[1]["outputs"])),
    "positive scale": (lambda: quantized_block("int8"), lambda m: m.tensors[0]["scales"].update(scales=[0])),
    "zero point, 300": (lambda: quantized_block("int8"), lambda m: m.tensors[0]["scales"].update(zero_points=[300])),
    "outside its shape": (sparse_product, lambda m: sparse_level(m).update(positions={"values": [2, 0]})),
    "segments": (sparse_product, lambda m: sparse_level(m).update(starts={"values": [0, 9, 2]})),
}


def refusal(project, file):
    process = project.start(
        "graph", file, "--dry-run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    )
    _, errors = process.communicate()
    assert process.returncode == 2, errors
    return errors


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_model_is_refused(project, cause):
    make, damage = BROKEN[cause]
    model, _ = make()
    damage(model)
    assert cause in refusal(project, model.write(project.folder))


def test_a_damaged_file_is_refused(project):
    file = float_block()[0].write(project.folder)
    whole = file.read_bytes()
    far_root = b"\xf0\xff\xff\x7f" + whole[4:]
    for content, cause in ((b"", "TFL3"), (whole[8:], "TFL3"), (whole[:500], "truncated"), (far_root, "outside")):
        file.write_bytes(content)
        assert cause in refusal(project, file)
