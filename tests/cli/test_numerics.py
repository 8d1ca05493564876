"""Launches that differ, stores that may truncate, and the largest tensor that a result vouches for."""

from conftest import RELU

# The logistic function, in two forms that round differently. The manifest's `defines` say when the second is used.
TWO_FORMS = """#include <math.h>
void relu(const float* src, float* dst, int n) {
  static unsigned launches;
  static float last;
  launches = launches * 1103515245U + 12345U;
  for (int i = 0; i < n; ++i) dst[i] = (SECOND) ? 1 / (1 + expf(-src[i])) : 1 / (1 + exp(-src[i]));
  last = src[0];
}"""
LOGISTIC = RELU | {"activation": "logistic"}


def test_launches_may_differ_within_the_bound_unless_they_promise_not_to(project):
    common = {"requires": ["dst.size < 5000"], "supports": {"dtype": "f32", "activation": "logistic"}}
    by_chance = {"SECOND": {"text": "launches >> 30 & 1"}}
    project.kernel("varies.c", TWO_FORMS, defines=by_chance, **common)
    project.kernel("promises.c", TWO_FORMS, defines=by_chance, deterministic=True, **common)
    project.kernel("steady.c", TWO_FORMS, defines={"SECOND": 1}, deterministic=True, **common)
    project.kernel("remembers.c", TWO_FORMS, defines={"SECOND": {"text": "last == src[0]"}}, **common)
    run = project.check(cases=[LOGISTIC])
    assert run.verdicts() == ["pass", ("fail", "nondeterministic")] * 2
    varies, promises, steady, remembers = run.results
    assert ("equal_launches" in varies["checked"], "equal_launches" in steady["checked"]) == (True, False)
    assert "says `deterministic`" in promises["fault"]["message"]
    assert "the launch before" in remembers["fault"]["message"]


def test_a_table_serves_no_tensor_larger_than_was_checked(project):
    project.opencl("any_size")
    project.opencl("limited", requires=["dst.size <= 3000000"])
    any_size, limited = project.run(cases=[RELU | {"shape": [1000]}]).results
    assert 2**24 < any_size["checked"]["largest_tensor"] < 2**25
    assert 1500000 <= limited["checked"]["largest_tensor"] <= 3000000
    for result in (any_size, limited):
        assert f"s0<={result['checked']['largest_tensor']}" in result["valid_for"]


def test_a_case_that_the_kernel_refuses_does_not_keep_it_from_the_large_probe(project):
    project.opencl("any_form", supports={"dtype": ["f32"], "in_place": True})
    project.opencl("only_in_place", supports={"dtype": ["f32"], "in_place": True}, requires=["in_place"])
    results = project.check(cases=[RELU | {"in_place": [False, True]}]).results
    assert [result["checked"]["largest_tensor"] > 2**24 for result in results] == [True] * 3


def test_rows_grow_past_2_24_beside_weights_that_are_larger_at_first(project):
    parameters = {"vec_size": [4], "tile_rows": [4], "local_x": [32]}
    case = {"op": "matmul_q4", "m": 4, "n": 4, "blocks": 1, "parameters": parameters}
    (result,) = project.check("--device", "opencl", "--filter", "matmul_q4_cl", cases=[case]).results
    assert result["checked"]["largest_tensor"] > 2**24


def test_mul24_is_held_to_24_bits_only_in_the_check(project):
    body = "dst[i] = fmax(src[mul24(i, 1)], 0.0f);"
    project.opencl("limited", body, requires=["dst.size <= 8388608"])
    project.opencl("any_size", body)
    limited, any_size = project.check().results
    assert (limited["status"], limited["checked"]["mul24"]) == ("pass", "passed")
    assert "only 24 bits" in any_size["fault"]["message"]
