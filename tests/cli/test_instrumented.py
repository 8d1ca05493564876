"""Races, overruns of arrays and coverage, which the default gate gets from an instrumented build."""

from pathlib import Path

from conftest import RELU

RIGHT = "dst[i] = fmax(src[i], 0.0f);"
# Each item reads its neighbour's output and drops it. That makes the gate judge the instrumented values.
HARMLESS_RACE = "const float dropped = i > 0 ? ((volatile global float*)dst)[i - 1] : 0.0f;"


def messages(run):
    return [result["fault"]["message"] for result in run.results if "fault" in result]


def test_races_name_both_accesses(project):
    project.opencl("right")
    project.opencl("shared_slot", "local float kept;\nkept = src[i];\ndst[i] = fmax(kept, 0.0f);", local=[1])
    project.kernel(
        "staged.cl",
        """kernel void relu(global const float* src, global float* dst, int n) {
          local float kept[4];
          const int i = get_global_id(0), item = get_local_id(0);
          if (i < n) kept[item] = src[i];
          if (i < n && item == 3) for (int back = 0; back < 4; ++back) dst[i - back] = fmax(kept[3 - back], 0.0f);
          if (i < n && i >= n / 4 * 4) dst[i] = fmax(src[i], 0.0f);
        }""",
        local=[4],
    )
    run = project.check()
    assert run.verdicts() == ["pass", "pass", ("fail", "nondeterministic")], run.out
    assert (run.results[0]["checked"]["races"], run.results[0]["checked"]["arrays"]) == ("passed", "passed")
    assert all(text in messages(run)[0] for text in ("local memory kept", "staged.cl:4", "staged.cl:5", "no barrier"))


def test_opencl_c_3_gets_the_checks_too(project):
    project.opencl("right", options=["-cl-std=CL3.0"])
    (result,) = project.check().results
    assert (result["checked"]["races"], result["checked"]["arrays"]) == ("passed", "passed")


def test_unordered_accesses_that_change_no_output_pass(project):
    project.opencl("dropped", HARMLESS_RACE + RIGHT)
    project.opencl("same_value", "dst[n - 1] = fmax(src[n - 1], 0.0f);" + RIGHT)
    lanes = """kernel void relu(global const float* src, global float* dst, int n) {
      local float2 pair;
      const int i = get_global_id(0);
      const float x = i < n ? src[i] : 0.0f;
      if (i % 2 == 0) pair.x = x; else pair.y = x;
      barrier(CLK_LOCAL_MEM_FENCE);
      if (i < n) dst[i] = fmax(i % 2 == 0 ? pair.x : pair.y, 0.0f);
    }"""
    project.kernel("lanes.cl", lanes, local=[2])
    run = project.check()
    assert run.verdicts() == ["pass"] * 3, run.out
    assert {result["checked"]["races"] for result in run.results} == {"passed"}


def test_built_in_functions_agree_with_the_drivers(project):
    """Both builds must find every claim true, and the harmless race has the instrumented one judged."""
    claims = (Path(__file__).parent / "builtin_claims.txt").read_text().splitlines()
    before = "static inline int wrong(int one) { float whole; int power; ushort bits[4]; return 0"
    before += "".join(f"\n + !({claim})" for claim in claims) + "; }"
    supports = {"dtype": ["f32"], "shape": [[2]]}
    body = HARMLESS_RACE + "dst[i] = fmax(src[i], 0.0f) + wrong(n / 2);"
    project.opencl("claims", body, before=before, supports=supports)
    project.opencl(
        "control", body + "\n#ifndef POCL_DEVICE_ADDRESS_BITS\ndst[i] += 1;\n#endif", before=before, supports=supports
    )
    run = project.check(cases=[RELU | {"shape": [2]}])
    assert run.verdicts() == ["pass", ("fail", "nondeterministic")], run.out
    assert run.results[0]["checked"]["races"] == "passed"


def test_overruns_of_arrays(project):
    project.opencl(
        "wide", "float spare[4] = {0}; spare[i % 5] = 1; dst[i] = spare[n & 3] > 2 ? 1 : fmax(src[i], 0.0f);"
    )
    project.opencl(
        "table", "dst[i] = kZeros[i % 5] > 1e30f ? 1 : fmax(src[i], 0.0f);", before="constant float kZeros[4] = {0};"
    )
    project.neon("stack", "volatile char seen[19]; seen[n % 20] = 1;")
    run = project.check()
    assert run.verdicts() == [("fail", "out_of_bounds")] * 3, run.out
    wanted = [
        "write at wide.cl:5 goes to memory outside a private array",
        "byte 16 of the variable kZeros",
        "stack.c:8",
    ]
    assert all(any(text in message for message in messages(run)) for text in wanted), run.out


def test_arrays_of_the_widest_vectors_are_checked_too(project):
    source = """constant float16 kZeros[2] = {(float16)(0), (float16)(0)};
    kernel void relu(global const float* src, global float* dst, int n) {
      local float16 kept[2];
      const int i = get_global_id(0), item = get_local_id(0);
      kept[item] = i < n ? src[i] : 0.0f;
      BARRIER;
      if (item == 1 && i < n) dst[i] = fmax(kept[1].s3, kZeros[item].s0);
      if (item == 1 && i - 1 < n) dst[i - 1] = fmax(kept[0].s3, 0.0f);
    }"""
    for name, barrier in (("ordered", "barrier(CLK_LOCAL_MEM_FENCE)"), ("racing", "")):
        project.kernel(f"{name}.cl", source.replace("BARRIER", barrier), local=[2], requires=["dst.size <= 1024"])
    run = project.check()
    assert run.verdicts() == ["pass", ("fail", "nondeterministic")], run.out
    assert "local memory kept" in messages(run)[0]


def test_a_vector_needs_its_alignment(project):
    body = "dst[i] = fmax(i + 2 <= n ? LOAD.x : src[i], 0.0f);"
    project.opencl("cast", body.replace("LOAD", "(*(global const float2*)(src + i))"))
    project.opencl("loaded", body.replace("LOAD", "vload2(0, src + i)"))
    run = project.check()
    assert run.verdicts() == [("fail", "out_of_bounds"), "pass"], run.out
    assert "cast.cl:5 is of a vector that must be aligned to 8 bytes, and lies 4 past that" in messages(run)[0]


def test_threads_that_share_scratch_memory_race(project):
    source = """void relu(const float* src, float* dst, float* kept, int begin, int end) {
      for (int i = begin; i < end; ++i) kept[SLOT] = src[i];
      for (int i = begin; i < end; ++i) dst[i] = kept[SLOT] > 0 ? kept[SLOT] : 0;
    }"""
    manifest = {"args": ["src", "dst", "kept", {"int": "begin"}, {"int": "end"}], "work": "dst.size", "threads": 2}
    for name, slot in (("own", "i"), ("shared", "i - begin")):
        project.kernel(
            f"{name}.c",
            source.replace("SLOT", slot),
            buffers={"kept": "4 * dst.size"},
            requires=["dst.size <= 8"],
            **manifest,
        )
    run = project.check(cases=[RELU | {"shape": [8]}])
    assert run.results[0]["checked"]["races"] == "passed", run.out
    assert run.results[1]["status"] == "fail"


def test_the_search_reaches_lines_that_no_constant_points_to(project):
    project.opencl(
        "deep", f"{RIGHT}\nif (7 * n + 5 == 23 * 1013 + 9 * one)\n dst[i] += 1;", before="constant int one = 1;\n"
    )
    project.neon("far", 'if (3 * n > 2 * (int)strlen(getenv("PATH")) + 9000 && n % 1000 == 333) return;')
    assert [result["status"] for result in project.check().results] == ["fail", "fail"]


def test_lines_that_never_ran_are_listed(project):
    project.opencl("dead", f"{RIGHT}\nif (n < 0) {{\n dst[i] = 1;\n}}")
    project.neon("gone", 'if (n < 0)\n puts("never");')
    run = project.check("--dump", "dump")
    assert run.verdicts() == ["pass", "pass"]
    lines = {result["kernel"]: result["checked"]["lines"] for result in run.results}
    assert lines["dead"]["never_ran"] == ["dead.cl:7"]
    assert lines["gone"]["never_ran"] == ["gone.c:9"]
    assert 0 < lines["gone"]["reached"] == lines["gone"]["total"] - 1
    assert "never ran: dead.cl:7" in run.out
    (tracefile,) = project.folder.glob("dump/*_dead_*/lines.info")
    assert {f"SF:{project.folder / 'dead.cl'}", "DA:5,1", "DA:7,0"} <= set(tracefile.read_text().splitlines())


def test_a_result_says_why_it_had_no_instrumented_build(project):
    project.opencl("rare", "dst[i] = fmax(src[i], 0.0f) + 0.0f * tgamma(2.0f + (n & 1));")
    run = project.check()
    assert run.verdicts() == ["pass"]
    assert run.results[0]["checked"]["races"] == "left out: it calls tgamma"
    assert "arrays and races left out: it calls tgamma" in run.out
