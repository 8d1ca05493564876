"""A kernel's own accuracy, sums and ranges, and failures that say what would help."""

import json
import re

import pytest
from conftest import RELU

TANH = RELU | {"activation": "tanh"}
PLAIN = ["a == 1 && b == 1"]
LOGISTIC = RELU | {"activation": "logistic"}
# Double precision gives the nearest float, so only OFF moves it.
OFF_BY_ULPS = "const float y = tanh((double)src[i]); dst[i] = !isnormal(y) ? y : as_float(as_int(y) - OFF);"
DENSE = {"op": "fully_connected", "shape": [2, 4096], "out_channels": 8, "dtype": "f16", "has_bias": False}
HALF_SUMS = """
float in_half(float x) {
  ushort bits;
  vstore_half(x, 0, (private half*)&bits);
  return vload_half(0, (private half*)&bits);
}
kernel void dense(global const half* src, global const half* w, global half* dst, int terms) {
  const int k = get_global_id(0), n = get_global_id(1);
  float sum = 0;
  for (int i = 0; i < TERMS; ++i) sum = in_half(sum + vload_half(n * terms + i, src) * vload_half(k * terms + i, w));
  vstore_half(sum, n * get_global_size(0) + k, dst);
}"""


def advice(result):
    """What the failure says that its manifest would pass with."""
    found = re.search("^it would pass with (.*) in its manifest$", result["fault"]["message"], re.MULTILINE)
    return json.loads(f"{{{found[1]}}}") if found else None


def add_dense(project, name, terms="terms", **manifest):
    manifest |= {"op": "fully_connected", "entry": "dense", "global": ["dst.dim0", "dst.dim1"], "local": [1, 1]}
    manifest |= {"supports": {"dtype": "f16", "has_bias": False}, "defines": {"TERMS": {"text": terms}}}
    project.kernel(f"{name}.cl", HALF_SUMS, args=["src", "weights", "dst", {"int": "weights.dim0"}], **manifest)


def test_a_contract_is_tighter_or_wider_than_the_derived_bound(project):
    rows = [(8, "full"), (8, {"ulp": 4, "abs": 1e-7}), (3, {"ulp": 4}), (100, {"ulp": 101})]
    for index, (off, accuracy) in enumerate(rows):
        project.opencl(f"tanh{index}", OFF_BY_ULPS, defines={"OFF": off}, accuracy=accuracy, local=[64], requires=PLAIN)
    run = project.check(cases=[TANH])
    assert run.verdicts() == ["pass", ("fail", "mismatch"), "pass", "pass"]
    _, broken, tight, wide = run.results
    assert list(advice(broken)["accuracy"]) == ["ulp"]
    assert 9 <= advice(broken)["accuracy"]["ulp"] <= 20
    assert "allowances" not in tight
    assert tight["checked"]["accuracy"].startswith('{"ulp": 4}')
    assert wide["allowances"] == {"accuracy": {"ulp": 101}}
    assert 3 <= tight["error"]["max_ulp"] <= 4
    assert 100 <= wide["error"]["max_ulp"] <= 101


def test_a_fault_of_precision_names_a_contract_that_passes_and_no_indices(project):
    # It cancels near 0, so no number of ULP covers it.
    body = "dst[i] = 2 / (1 + exp(-2 * src[i])) - 1;"
    project.opencl("fast", body, local=[64], requires=PLAIN)
    (result,) = project.check(cases=[TANH]).results
    assert "fault of precision" in result["fault"]["message"]
    assert "map" not in result["fault"]
    assert all(pattern.startswith("seen only for") for pattern in result["fault"].get("patterns", []))
    assert 0 < advice(result)["accuracy"]["abs"] < 1e-6
    project.opencl("fast", body, local=[64], requires=PLAIN, **advice(result))
    assert project.check(cases=[TANH]).verdicts() == ["pass"]


def test_a_kernel_that_ignores_a_and_b_is_told_a_requirement_with_which_it_passes(project):
    project.opencl("plain", "dst[i] = tanh(src[i]);", local=[64])
    (result,) = project.check(cases=[TANH]).results
    told = json.loads("{" + result["fault"]["message"].split("add: ")[1] + "}")
    assert told == {"requires": ["activation != tanh || (a == 1 && b == 1)"]}
    project.opencl("plain", "dst[i] = tanh(src[i]);", local=[64], **told)
    assert project.check(cases=[TANH]).verdicts() == ["pass"]


def test_no_contract_is_offered_to_a_kernel_that_is_also_wrong(project):
    project.opencl("wrong", OFF_BY_ULPS + "if (i == 32) dst[i] = 0;", defines={"OFF": 100}, local=[64], requires=PLAIN)
    (result,) = project.check(cases=[TANH]).results
    assert advice(result) is None


@pytest.mark.parametrize("formula", ["1 / (1 + exp(-src[i]))", "0.5f + 0.5f * tanh(0.5f * src[i])"])
def test_max_ulp_is_not_swamped_by_underflow_or_cancellation(project, formula):
    project.opencl("logistic", f"dst[i] = {formula};", local=[64])
    (result,) = project.check(cases=[LOGISTIC]).results
    assert 0.5 < result["error"]["max_ulp"] < 16


def test_sums_in_half_must_be_declared_and_are_still_checked(project):
    add_dense(project, "undeclared", arithmetic="half")
    add_dense(project, "declared", accumulate="half")
    # With terms of one sign, the loss is tiny beside the sum.
    positive = {"accumulate": "half", "range": [0, 1]}
    add_dense(project, "loses_a_term", "terms - (terms > 4000 && terms < 5000)", **positive)
    add_dense(project, "loses_a_block", "min(terms, 32768)", accumulate="half", arithmetic="half")
    run = project.check(cases=[DENSE])
    assert run.verdicts() == [("fail", "mismatch"), "pass", ("fail", "mismatch"), ("fail", "mismatch")]
    assert advice(run.results[0]) == run.results[1]["allowances"] == {"accumulate": "half"}
    assert not {"map", "patterns"} & set(run.results[0]["fault"])
    assert advice(run.results[2]) is None
    assert "precision" not in run.results[2]["fault"]["message"]


def test_a_range_holds_for_its_own_tensor_only(project):
    source = """kernel void add(global const float* lhs, global const float* rhs, global float* dst) {
      const int i = get_global_id(0);
      dst[i] = clamp(lhs[i], 0.5f, 100.0f) + rhs[i];
    }"""
    common = {"op": "elementwise", "entry": "add", "args": ["lhs", "rhs", "dst"], "local": [1]}
    project.kernel("left.cl", source, range={"lhs": [0.5, 100]}, **common)
    project.kernel("right.cl", source, range={"rhs": [0.5, 100]}, **common)
    project.kernel("both.cl", source.replace("rhs[i]", "fabs(rhs[i])"), range={"lhs": [0.5, 100]}, **common)
    case = {"op": "elementwise", "function": "add", "shape": [99]}
    run = project.check(cases=[case])
    assert run.verdicts() == ["pass", ("fail", "mismatch"), ("fail", "mismatch")]
    assert run.results[0]["allowances"] == {"range": {"lhs": [0.5, 100]}}
    assert project.check(cases=[case | {"range": [-1, 0]}]).verdicts() == [("skipped", "range")] * 3


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"accuracy": {}}, "$.accuracy: give ulp, abs or both"),
        ({"accuracy": {"ulps": 4}}, "did you mean 'ulp'?"),
        ({"accuracy": {"abs": -1}}, "$.accuracy.abs: a limit on the error lies between 0"),
        ({"accuracy": 4}, '{"ulp": 4}'),
        ({"accumulate": "int"}, "expected one of float, half"),
        ({"range": {"dst": [0, 1]}}, "unknown key 'dst'; expected one of src"),
        ({"range": {"src": [1, 0]}}, "$.range.src: the low end"),
        ({"rounding": "up"}, "unknown key 'rounding'"),
        ({"op": "pool"}, "unknown operator 'pool'"),
    ],
)
def test_a_bad_contract_is_refused(project, manifest, cause):
    project.opencl("mine", **manifest)
    run = project.check()
    assert run.code == 2
    assert cause in run.err
    assert ("did you mean" in run.err) == ("did you mean" in cause)


def test_a_guard_page_says_how_far_a_read_went(project):
    whole_vectors = "for (int at = 0; at < (n + 7) / 8 * 8; ++at) (void)((const volatile float*)src)[at];"
    for name, declared in (("none", 0), ("some", 8), ("enough", 28)):
        project.neon(name, whole_vectors, padding={"src": {"read_after_bytes": declared}})
    none, some, enough = project.check("--device", "neon:neoverse-n1").results
    assert "end of src, and hit a guard page; it reads up to 28 bytes past the end" in none["fault"]["message"]
    for result in (none, some):
        assert '"padding": {"src": {"read_after_bytes": 28}}' in result["fault"]["message"]
    assert enough["status"] == "pass"


def test_a_missing_extension_is_named(project):
    uses = {"cl_khr_fp16": "half4 h = (half4)(src[i]); half s = h.x; dst[i] = s;"}
    uses["cl_khr_subgroups"] = "dst[i] = sub_group_reduce_max(src[i]) + get_sub_group_id();"
    for extension, body in uses.items():
        project.opencl(extension, body, f"#pragma OPENCL EXTENSION {extension} : enable")
        project.opencl(f"needs_{extension}", features=[extension])
    project.opencl("slip", "dst[i] = half_way;", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
    *results, slip = project.check().results
    for extension, user, declared in zip(uses, results[::2], results[1::2]):
        if declared["status"] == "skipped":
            cause, _first_error = user["fault"]["message"].splitlines()
            assert f'the device lacks {extension}; with "features": ["{extension}"]' in cause
    assert "half_way" in slip["fault"]["message"]
    assert "lacks" not in slip["fault"]["message"]
