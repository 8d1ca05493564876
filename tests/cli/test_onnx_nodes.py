"""ONNX's own node tests: those of single nodes on the reference, and a sample on a device. Newer releases only add cases."""

from onnx_cases import ON_REFERENCE, run_node_tests

SAMPLE = {"test_add_uint8", "test_max_int64", "test_pow_types_float32_int64", "test_gemm_all_attributes"}


def test_every_node_test_agrees_or_is_refused_with_its_cause(project):
    counts, never_agreeing = run_node_tests(project, ON_REFERENCE, lambda name: "_expanded" not in name)
    assert counts["agree"] >= 400
    assert counts["agree"] + counts["agree with constants"] >= 485
    # The cases of Range alone have variables for its bounds. It agrees inside the expanded cases, which run in long_onnx.py.
    # Those of CumSum have inputs of double, so test_onnx.py has one.
    assert never_agreeing <= {"Range", "CumSum"}


def test_a_sample_agrees_on_the_device(project):
    counts, _ = run_node_tests(project, (), SAMPLE.__contains__)
    assert counts == {"agree": len(SAMPLE)}
