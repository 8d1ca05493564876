"""Images of one dimension, which share the memory of a tensor."""

import pytest
from conftest import RELU, validate

CASE = RELU | {"shape": [3, 8]}
SOURCE = """kernel void relu(read_only image1d_buffer_t src, write_only image1d_buffer_t dst) {
  const int at = get_global_id(0);
  write_imagef(dst, at, fmax(as_float4(read_imageui(src, at + SKIP * (at == 0))), 0.0f));
}"""
SRC = {"image1d_buffer": "src", "width": "dst.size / 4", "pixel": "uint4"}
DST = {"image1d_buffer": "dst", "width": "dst.size / 4", "pixel": "float4"}


def check(project, src, skip=(0,)):
    project.kernel(
        "image.cl",
        SOURCE,
        args=[src, DST],
        supports={"dtype": ["f32"], "shape": [CASE["shape"]]},
        parameters={"skip": list(skip)},
        local=[1],
        **{"global": ["dst.size / 4"]},
    )
    return project.check(cases=[CASE])


def test_a_kernel_reads_and_writes_tensors_through_images(project):
    assert check(project, SRC, skip=(0, 1)).verdicts() == ["pass", ("fail", "mismatch")]
    validate(project.read("image.json"), "manifest")


@pytest.mark.parametrize(
    "src, message",
    [
        ("src", "argument 1 is an image of a buffer, but args gives a pointer"),
        (SRC | {"width": 7}, "an image of 7 pixels of uint4, but its buffer has 96 bytes"),
        (SRC | {"pixel": "float3"}, "unknown type of pixel 'float3'"),
    ],
)
def test_a_wrong_image_is_named(project, src, message):
    run = check(project, src)
    assert run.code != 0
    assert message in run.out + run.err
