"""Arguments, steps, `prepare`, further sources and layouts, each with right and wrong kernels."""

import subprocess

import pytest
from conftest import RELU, validate

NEON = ("--device", "neon:neoverse-n1")
SMALL = RELU | {"shape": [2, 3, 5, 7]}
ONLY_SMALL = {"supports": {"dtype": ["f32"], "shape": [SMALL["shape"]]}}
SIZE = {"int": "dst.size"}
# One text for both back ends: EACH(n) runs its statement for every `i` below n.
PORTABLE = """
#ifdef __OPENCL_VERSION__
#define EACH(n) const int i = get_global_id(0); if (i < (n))
#else
#define kernel
#define global
#define EACH(n) for (int i = 0; i < (n); ++i)
#endif
#define RELU(x) ((x) > 0 ? (x) : 0)
kernel void relu(global const float* src, global float* dst, int n) { EACH(n) dst[i] = RELU(src[i]); }
kernel void copy(global const float* src, global float* dst, int n) { EACH(n) dst[i] = src[i]; }
"""


class Launches:
    """Writes manifests for one back end."""

    def __init__(self, project, suffix):
        self.project, self.suffix = project, suffix
        self.device = NEON if suffix == ".c" else ()

    def call(self, entry, *args, count="dst.size", **more):
        sizes = {"global": [count], "local": [4]} if self.suffix == ".cl" else {}
        return {"entry": entry, "args": [*args, {"int": count}]} | sizes | more

    def add(self, name, source="", **manifest):
        self.project.kernel(name + self.suffix, PORTABLE + source, **(ONLY_SMALL | manifest))
        validate(self.project.read(name + ".json"), "manifest")

    def check(self, *options, **more):
        return self.project.check(*self.device, *options, **({"cases": [SMALL]} | more))


@pytest.fixture(params=[".cl", ".c"])
def launches(request, project):
    return Launches(project, request.param)


def messages(run):
    return [result["fault"]["message"] for result in run.results if "fault" in result]


def test_opencl_takes_scalars_vectors_and_structs(project):
    source = """struct Settings { char tag; float3 bounds; short steps[3]; struct { char c; long big; } inner; };
    kernel void relu(global const float* src, global float* dst, global int* none, char c, ushort s, ulong u,
                     int2 pair, float3 triple, struct Settings settings) {
      const bool arrived = !none && c == -3 && s == 65535 && u == 1UL << 40 && pair.x == -1 && pair.y == 7 &&
          triple.z == 0.5f && settings.tag == 9 && settings.bounds.z == 3 && settings.steps[2] == -6 &&
          settings.inner.c == 1 && settings.inner.big == -(1L << 33);
      if (arrived) dst[get_global_id(0)] = fmax(src[get_global_id(0)], 0.0f);
    }"""
    members = [{"char": 9}, {"int": 5, "if": "has_none"}, {"float3": [1, 2, 3]}, {"short": [4, 5, -6]}]
    members.append({"struct": [{"char": 1}, {"long": -(2**33)}]})
    args = ["src", "dst", None, {"char": -3}, {"ushort": 65535}, {"ulong": 2**40}, {"int2": [-1, "dst.c"]}]
    args += [{"float3": [0, 0, "1 / 2"]}, {"struct": members}]
    changes = [{}, {3: {"short": -3}}, {6: {"long": 0}}, {6: {"int4": [0] * 4}}, {8: {"long": 0}}]
    for number, change in enumerate(changes):
        changed = [change.get(position, arg) for position, arg in enumerate(args)]
        project.kernel(f"k{number}.cl", source, args=changed, let={"has_none": 0}, **ONLY_SMALL)
    validate(project.read("k0.json"), "manifest")
    run = project.check(cases=[SMALL])
    assert run.verdicts() == ["pass", *[("build_error", "signature")] * 4]
    short, long, wide, small = messages(run)
    assert "argument 4 is an 8-bit integer, but args gives a 16-bit integer" in short
    assert "argument 7 is a vector (int2), but args gives a 64-bit integer" in long
    assert "args gives a vector (int4)" in wide
    assert "argument 9 is a struct by value" in small


@pytest.mark.parametrize("suffix", [".c", ".cpp"])
def test_neon_takes_them_in_registers_and_on_the_stack(project, suffix):
    source = """typedef float Four __attribute__((vector_size(16)));
    struct Job { char tag; const float* src; float* dst[2]; __fp16 h; double d; long begin, end; };
    #ifdef __cplusplus
    extern "C"
    #endif
    void relu(const struct Job* job, void* none, signed char c, double d, __fp16 h, Four v, float f0, float f1,
              float f2, float f3, float f4, __fp16 late, Four last, double after) {
      if (none || c != -3 || d != 0.1 || h != 1.5f || v[3] != 4 || f4 != 2 || late != 2.5f || last[2] != 3) return;
      if (after != 0.3 || job->tag != 9 || job->dst[0] || job->h != 0.25f || job->d != 0.2) return;
      for (long i = job->begin; i < job->end; ++i) job->dst[1][i] = job->src[i] > 0 ? job->src[i] : 0;
    }"""
    job = {"struct": [{"char": 9}, "src", None, "dst", {"half": 0.25}, {"double": 0.2}, "begin", "end"]}
    four = {"float4": [1, 2, 3, 4]}
    args = [job, None, {"char": -3}, {"double": 0.1}, {"half": 1.5}, four, *[{"float": 2}] * 5]
    args += [{"half": 2.5}, four, {"double": 0.3}]
    shared = ONLY_SMALL | {"work": "dst.size", "threads": 2}
    project.kernel("right" + suffix, source, args=args, **shared)
    project.kernel("wrong" + suffix, source, args=[*args[:3], {"float": 0.1}, *args[4:]], **shared)
    run = project.check(*NEON, cases=[SMALL])
    assert run.verdicts() == ["pass", ("build_error", "signature")]
    assert "argument 4 is a double, but args gives a float" in messages(run)[0]


def test_a_failure_names_its_step(launches):
    first, second = launches.call("relu", "src", "kept"), launches.call("copy", "kept", "dst")
    never = launches.call("absent", "dst", **{"if": "dst.size < 0"})
    kept = {"buffers": {"kept": "4 * dst.size"}}
    wild = "kernel void wild(global float* dst, int n) { EACH(n) dst[i + 1000000] = 0; }"
    launches.add("right", steps=[first, never, second], **kept)
    launches.add("overrun", steps=[first, second], buffers={"kept": "4 * dst.size - 4"})
    launches.add("wild", wild, steps=[first, launches.call("wild", "dst"), second], **kept)
    launches.add("unfinished", steps=[launches.call("copy", "src", "kept"), second], **kept)
    launches.add("backwards", steps=[second, first], **kept)
    run = launches.check()
    assert run.verdicts() == ["pass", *[("fail", "out_of_bounds")] * 2, *[("fail", "mismatch")] * 2]
    steps = [message.split(":")[0] for message in messages(run)]
    # An instrumented OpenCL build sees an overrun first, and names its line.
    assert steps[:2] in (["in step 1 (relu)", "in step 2 (wild)"], ["the write at overrun.cl", "the write at wild.cl"])
    assert steps[2:] == ["in step 2 (copy)", "in step 1 (copy)"]


def test_work_that_hides_in_prepare_is_sent_to_steps(launches):
    kept = {"buffers": {"kept": "4 * dst.size"}}
    launches.add("reads", prepare=launches.call("relu", "src", "kept"), **launches.call("copy", "kept", "dst"), **kept)
    launches.add("writes", prepare=launches.call("relu", "src", "dst"), **launches.call("copy", "src", "kept"), **kept)
    run = launches.check()
    assert run.verdicts() == [("fail", "prepare")] * 2
    reads, writes = messages(run)
    assert "`prepare` reads src" in reads and "`steps`" in reads
    assert "`prepare` wrote to dst" in writes and "`steps`" in writes


def test_a_result_kept_from_an_earlier_launch_fails(launches):
    source = """kernel void clear(global float* kept, int n) { EACH(n) kept[i] = -1; }
    kernel void once(global const float* src, global float* kept, int n) { EACH(n) if (STALE) kept[i] = RELU(src[i]); }
    kernel void lazy(global const float* src, global float* dst, int n) { EACH(n) if (dst[i] != dst[i]) dst[i] = RELU(src[i]); }
    """
    steps = [launches.call("once", "src", "kept"), launches.call("copy", "kept", "dst")]
    manifest = {"buffers": {"kept": "4 * dst.size"}, "prepare": [launches.call("clear", "kept")], "steps": steps}
    launches.add("right", "#define STALE 1\n" + source, **manifest)
    launches.add("in_a_buffer", "#define STALE kept[i] < 0\n" + source, **manifest)
    launches.add("in_the_output", "#define STALE 1\n" + source, **launches.call("lazy", "src", "dst"))
    run = launches.check()
    assert run.verdicts() == ["pass", *[("fail", "nondeterministic")] * 2]
    assert all("a launch on other data" in message for message in messages(run))


def test_every_step_is_counted_and_none_gains_from_the_last_launch(project):
    neon = Launches(project, ".c")
    # It is right for any data, but slow only for data that it has not just seen.
    source = """#include <string.h>
    float own[210];
    void clear(float* seen, int n) { memset(seen, 0, 4 * n); }
    void keep(const float* src, const float** address, int n) { *address = src; }
    void indirect(const float** address, float* dst, int n) { relu(*address, dst, n); }
    void remember(const float* src, float* seen, int n) {
      if (!seen) seen = own;
      if (memcmp(src, seen, 4 * n) != 0) for (volatile int i = 0; i < 10000; ++i) {}
      memcpy(seen, src, 4 * n);
    }"""
    relu, seen = neon.call("relu", "src", "dst"), {"buffers": {"seen": "4 * dst.size"}}
    neon.add("once", steps=[relu])
    neon.add("thrice", steps=[relu] * 3)
    neon.add(
        "indirect", source, prepare=neon.call("keep", "src", "seen"), **neon.call("indirect", "seen", "dst"), **seen
    )
    remember = neon.call("remember", "src", "seen")
    neon.add("scratch", source, steps=[remember, relu], **seen)
    neon.add("prepared", source, prepare=neon.call("clear", "seen"), steps=[remember, relu], **seen)
    neon.add("static", source, steps=[neon.call("remember", "src", None), relu])
    run = neon.check(command="run")
    assert run.verdicts() == ["pass"] * 6
    once, thrice, _, *remembering = (result["timing"]["median"] for result in run.results)
    assert thrice == 3 * once
    assert min(remembering) > 10000


def test_further_sources_are_built_and_hashed(launches):
    twice = "void twice(global const float* src, global float* dst, int n) { EACH(n) dst[i] = RELU(src[i]) * FACTOR; }"
    declared = "" if launches.suffix == ".cl" else PORTABLE[: PORTABLE.index("kernel void")]
    more = "lib/more" + launches.suffix
    steps = [launches.call("copy", "src", "dst"), launches.call("tw{ending}", "src", "dst")]
    launches.add("mine", sources=[more], steps=steps, parameters={"ending": ["ice"]})
    for factor, verdict in ((1, "pass"), (2, ("fail", "mismatch"))):
        launches.project.write(more, f"#define FACTOR {factor}\n{declared}kernel {twice}")
        assert launches.check(*(["--resume"] if factor == 2 else [])).verdicts() == [verdict]


def test_hidden_entries_are_found_in_an_archive(project):
    def archive(floor):
        loop = "for (int i = 0; i < n; ++i) dst[i] = src[i] > 0 ? src[i] : {};"
        function = "void relu_u{}(const float* src, float* dst, int n) {{ " + loop + " }}\n"
        project.write("lib.c", function.format(4, 0) + function.format(8, floor))
        compile_it = ["aarch64-linux-gnu-gcc", "-c", "-fPIC", "-fvisibility=hidden", "lib.c"]
        for command in (compile_it, ["aarch64-linux-gnu-ar", "rcs", "lib.a", "lib.o"]):
            subprocess.run(command, cwd=project.folder, check=True)

    manifest = {
        "name": "mine",
        "op": "activation",
        "backend": "neon",
        "link": ["lib.a"],
        "entry": "relu_u{4 * vectors}",
    }
    manifest |= {"parameters": {"vectors": [1, 2, 3]}, "args": ["src", "dst", SIZE]} | ONLY_SMALL
    validate(manifest, "manifest")
    project.kernels.append(project.write("mine.json", manifest).name)
    archive(0)
    run = project.check(*NEON, cases=[SMALL])
    assert run.verdicts() == ["pass", "pass", ("build_error", "signature")]
    assert "named relu_u12 in lib.a" in messages(run)[0]
    archive(1)
    assert project.check(*NEON, "--resume", cases=[SMALL]).verdicts()[:2] == ["pass", ("fail", "mismatch")]
    project.write("mine.json", manifest | {"link": ["lib.c"]})
    refused = project.check(*NEON, cases=[SMALL])
    assert (refused.code, "neither an object nor a static archive" in refused.err) == (2, True)


BLOCKED = "dst.n * ceil_div(dst.c, 4) * 4 * dst.h * dst.w"
FROM_BLOCKS = """kernel void unblock(global const float* src, global float* dst, int plane, int channels, int n) {
  EACH(n) {
    const int c = i % channels, pixel = i / channels % plane, sample = i / channels / plane;
    dst[i] = RELU(src[((sample * ((channels + 3) / 4) + c / 4) * plane + pixel) * 4 + c % 4]);
  }
}"""


def test_layouts_place_elements_and_check_spare_lanes(launches):
    unblock = launches.call("unblock", "src", "dst", {"int": "dst.h * dst.w"}, {"int": "dst.c"})
    index = "((i3 * ceil_div(src.c, 4) + floor(i0 / 4)) * src.h * src.w + i2 * src.w + i1) * 4 + i0 % 4"
    whole = launches.call("relu", "src", "dst", count=BLOCKED)
    zeros = {"name": "nc4hw4", "fill": 0}
    poisoned = {"size": BLOCKED, "index": "place"}
    launches.add("named", FROM_BLOCKS, layouts={"src": "nc4hw4"}, **unblock)
    launches.add("stated", FROM_BLOCKS, layouts={"src": poisoned}, let={"place": index}, **unblock)
    launches.add("zeros", layouts={"src": "nc4hw4", "dst": zeros}, **whole)
    launches.add("free", layouts={"src": zeros | {"fill": 1}, "dst": "nc4hw4"}, **whole)
    launches.add("other", FROM_BLOCKS, layouts={"src": "nc8hw8"}, **unblock)
    launches.add("ones", layouts={"src": zeros | {"fill": 1}, "dst": zeros}, **whole)
    launches.add("short", layouts={"src": "nc4hw4"}, **whole)
    run = launches.check()
    assert run.verdicts() == [*["pass"] * 4, *[("fail", "mismatch")] * 2, ("fail", "out_of_bounds")]
    assert "place 63 of dst's layout holds no element, and is not its fill of 0 (30 spare places" in messages(run)[1]
    assert run.results[0]["allowances"] == {"layouts": {"src": {"name": "nc4hw4", "fill": "0"}}}


def test_a_layout_is_probed_only_at_the_ranks_that_its_index_names(project):
    transposed = {"size": "dst.size", "index": "i0 * (dst.size / dst.dim0) + i1"}
    project.opencl("mine", layouts={"src": transposed, "dst": transposed}, requires=["dst.size < 2000"])
    assert project.check(cases=[RELU | {"shape": [5, 7]}]).verdicts() == ["pass"]


def test_an_image_in_a_layout_is_probed_and_its_errors_are_mapped(project):
    source = """kernel void relu(read_only image2d_t src, write_only image2d_t dst, int width) {
      const int2 at = (int2)(get_global_id(0), get_global_id(1));
      write_imagef(dst, at, fmax(read_imagef(src, at), at.x / width == WRONG_BLOCK ? 1.0f : 0.0f));
    }"""
    layout = {"size": BLOCKED, "index": "((i3 * dst.h + i2) * columns + floor(i0 / 4) * dst.w + i1) * 4 + i0 % 4"}
    sizes = {"width": "columns", "height": "dst.n * dst.h"}
    project.kernel(
        "image.cl",
        source,
        args=[{"image2d": "src"} | sizes, {"image2d": "dst"} | sizes, {"int": "dst.w"}],
        layouts={"src": layout, "dst": layout},
        let={"columns": "ceil_div(dst.c, 4) * dst.w"},
        requires=["dst.size < 2000"],
        parameters={"wrong_block": [-1, 1]},
        **{"global": ["columns", "dst.n * dst.h"]},
    )
    run = project.check(cases=[SMALL])
    assert run.verdicts() == ["pass", ("fail", "mismatch")]
    assert run.results[1]["fault"]["element"]["coordinates"][-1] == 4
    assert run.results[1]["fault"]["map"]
