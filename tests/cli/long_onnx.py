"""All of ONNX's node tests on a device: as they are, with constant parameters, and with nothing but constants.

ONNX_NODE_TESTS names another folder of them than the distribution's.
"""

from onnx_cases import run_node_tests


def test_every_node_test_agrees_on_the_device_or_is_refused_with_its_cause(project):
    counts, never_agreeing = run_node_tests(project, (), every_form=True)
    assert counts["agree"] + counts["agree with constants"] >= 265
    assert never_agreeing <= {"CumSum"}
