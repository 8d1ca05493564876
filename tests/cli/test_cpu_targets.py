"""Instruction sets, features and vector lengths of CPU kernels, and their calling convention. All is emulated."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import FUSELAB, RELU, ROOT

HAS_ARMV7 = Path(FUSELAB).with_name("fuselab-worker-armv7").exists()
needs_armv7 = pytest.mark.skipif(not HAS_ARMV7, reason="scripts/setup.sh --with armv7 has not been run")

SIZE = 10
CASE = RELU | {"shape": [SIZE]}
# Such a kernel gets no probes, and its failure is not shrunk.
ONE_CASE = {"dtype": ["f32"], "activation": ["relu"], "shape": [[SIZE]]}
LOOPS = {
    "aarch64": "movi v1.4s, #0\n1: ldr s0, [x0], #4\n fmax s0, s0, s1\n str s0, [x1], #4\n subs w2, w2, #1\n b.ne 1b\n ret",
    "armv7": "1: ldr r3, [r0], #4\n bic r3, r3, r3, asr #31\n str r3, [r1], #4\n subs r2, #1\n bne 1b\n bx lr",
}
SMMLA = '__asm__ volatile(".inst 0x4e80a407" ::: "v7");'


def assembly(project, name, arch, first="", mode="", **manifest):
    head = f".syntax unified\n{mode}\n" if arch == "armv7" else ""
    source = f"{head}.text\n.global relu\n.type relu, %function\nrelu:\n{first}\n{LOOPS[arch]}\n"
    project.kernel(f"{name}.S", source, arch=arch, supports=ONE_CASE, **manifest)


def messages(run):
    return {result["kernel"]: result.get("fault", {}).get("message", "") for result in run.results}


def devices(run):
    return [device["id"] for device in run.document["devices"]]


@pytest.mark.parametrize("arch", ["aarch64", pytest.param("armv7", marks=needs_armv7)])
def test_each_callee_saved_register_is_checked_and_no_other(project, arch):
    prefix, kept, free = ("x", range(19, 30), range(3, 19)) if arch == "aarch64" else ("r", range(4, 12), [3, 12])
    clear = "movi {}, #0" if arch == "aarch64" else "vmov.i64 {}, #0"
    changes = {f"{prefix}{number}": f"mov {prefix}{number}, #0" for number in kept}
    changes |= {f"d{number}": clear.format(f"d{number}") for number in range(8, 16)}
    for register, change in changes.items():
        assembly(project, register, arch, change)
    others = [f"mov {prefix}{number}, #0" for number in free]
    others += [clear.format(f"d{number}") for number in [*range(8), *range(16, 32)]]
    if arch == "aarch64":
        others += ["mov v8.d[1], xzr", "mov x9, #1", "msr fpsr, x9"]
    assembly(project, "others", arch, "\n".join(others))
    found = messages(project.check(cases=[CASE]))
    assert found.pop("others") == ""
    assert {name: text.split(";")[0] for name, text in found.items()} == {
        register: f"the kernel changed {register}" for register in changes
    }


def test_a_c_parameter_is_extended_to_its_own_width_and_no_further(project):
    loop = "for (long i = 0; i < (long)n; ++i) dst[i] = src[i] > 0 ? src[i] : 0;"
    for file, linkage in (("wider.c", ""), ("wider_too.cpp", 'extern "C"')):
        source = f"#include <stddef.h>\n{linkage} void relu(const float* src, float* dst, size_t n) {{ {loop} }}"
        project.kernel(file, source, supports=ONE_CASE)
    project.neon("inline", 'long all; __asm__("mov %0, %x1" : "=r"(all) : "r"(n)); if (all != n) return;')
    found = messages(project.check(cases=[CASE]))
    assert (found["wider"], found["wider_too"]) == ("", "")
    assert found["inline"].startswith("the kernel uses the upper bits of x2, but argument 3 of relu has 32 bits")


@needs_armv7
def test_arguments_arrive_as_each_compiler_expects_them(project):
    types = {"char": "signed char", "short": "short", "int": "int", "long": "int64_t", "size_t": "size_t"}
    types |= {"float": "float", "double": "double", "half": "__fp16", "float4": "float32x4_t", "int2": "int32x2_t"}
    # On Armv7, floats fill the gaps that wider ones leave, and 64 bits go to an even register or address.
    order = "char long float double half float4 float int2 short float4 float4 long float double size_t".split() * 2
    arguments, parameters, tests = [], [], []
    for at, name in enumerate(order):
        value = -at - 1 if name != "size_t" else at
        lanes = int(name[-1]) if name[-1].isdigit() else 0
        arguments.append({name: [0] * (lanes - 1) + [value] if lanes else value})
        parameters.append(f"{types[name]} a{at}")
        tests.append(f"a{at}{f'[{lanes - 1}]' if lanes else ''} != {value}")
    source = f"""#include <arm_neon.h>
#include <stddef.h>
struct members {{ char tag; const float* src; size_t n; int8_t gap; float32x4_t zeros; float* dst; }};
void relu(const struct members* all, {", ".join(parameters)}) {{
  if ({" || ".join(tests)}) return;
  for (size_t i = 0; i < all->n; ++i) all->dst[i] = all->src[i] > 0 ? all->src[i] : all->zeros[3];
}}"""
    members = [{"char": 1}, "src", {"size_t": "dst.size"}, {"char": 1}, {"float4": [1, 1, 1, 0]}, "dst"]
    project.kernel(
        "many.c", source, arch=["aarch64", "armv7"], supports=ONE_CASE, args=[{"struct": members}, *arguments]
    )
    run = project.check(cases=[CASE])
    assert (devices(run), run.verdicts()) == (["neon:neoverse-n1", "neon:cortex-a7"], ["pass", "pass"]), run.out


@needs_armv7
def test_counts_on_armv7_are_exact_for_arm_and_thumb(project):
    assembly(project, "arm", "armv7", mode=".arm")
    assembly(project, "thumb", "armv7", mode=".thumb")
    assembly(project, "other", "aarch64")
    run = project.run("--device", "neon:cortex-a15", cases=[CASE])
    assert run.code == 0, run.out + run.err
    assert {result["kernel"]: result["timing"]["median"] for result in run.results} == {
        "arm": 5 * SIZE + 1,
        "thumb": 5 * SIZE + 1,
    }


@needs_armv7
def test_built_in_kernels_run_on_armv7(project):
    parameters = {"vec_size": 16, "threads": 1}
    case = RELU | {"activation": "logistic", "dtype": ["f32", "qasymm8"], "parameters": parameters}
    run = project.check("--device", "neon:cortex-a7", cases=[case])
    assert (run.code, run.verdicts()) == (0, ["pass", "pass"]), run.out


def test_emulation_picks_a_cpu_with_the_features(project):
    project.neon("plain", supports=ONE_CASE)
    project.neon("matrix", SMMLA, features=["i8mm"], supports=ONE_CASE)
    project.neon("undeclared", SMMLA, features=["bf16"], supports=ONE_CASE)
    asks = f"extern unsigned long getauxval(unsigned long); if (getauxval(26) >> 13 & 1) {SMMLA}"
    project.neon("asks_first", asks, supports=ONE_CASE)
    project.neon("never_runs_it", f"if (n < 0) {SMMLA}", supports=ONE_CASE)
    data = (
        'int word; __asm__("ldr %w0, 1f; b 2f; 1: .word 0x4e80a407; 2:" : "=r"(word)); if (word != 0x4e80a407) return;'
    )
    project.neon("holds_it_as_data", data, supports=ONE_CASE)
    run = project.check(cases=[CASE])
    found = messages(run)
    assert devices(run) == ["neon:max"]
    assert 'undeclared feature i8mm, which is a SIGILL on a CPU without it; add "i8mm"' in found.pop("undeclared")
    assert set(found.values()) == {""}
    assert devices(project.check("--filter", "plain", cases=[CASE])) == ["neon:neoverse-n1"]
    older = messages(project.check("--device", "neon:neoverse-n1", "--filter", "matrix|asks", cases=[CASE]))
    assert older == {"matrix": "the device lacks i8mm", "asks_first": ""}


def test_a_builtin_kernel_for_i8mm_is_skipped_and_does_not_change_the_cpu(project):
    case = {"op": "fully_connected", "shape": [4, 16], "out_channels": 8, "dtype": "qasymm8"}
    run = project.check("--device", "neon", "--filter", "i8mm", cases=[case])
    assert devices(run) == ["neon:neoverse-n1"]
    assert set(run.verdicts()) == {("skipped", "feature")}


def test_the_assembler_agrees_on_each_instructions_feature(project):
    table = (ROOT / "harness/spec/cpu_instructions.h").read_text()
    patterns = [(int(a, 16), int(b, 16), name) for a, b, name in re.findall(r'{(0x\w+), (0x\w+), "(\w*)"}', table)]
    draw = random.Random(1).getrandbits
    spaces = [(mask, value, 60) for mask, value, _ in patterns] + [(0x0E000000, 0x0E000000, 8000)]
    words = [value | draw(32) & ~mask for mask, value, count in spaces for _ in range(count)]
    (project.folder / "words").write_bytes(b"".join(word.to_bytes(4, "little") for word in words))

    def tool(*command):
        done = subprocess.run(f"aarch64-linux-gnu-{' '.join(command)}".split(), cwd=project.folder, capture_output=True)
        return (done.stdout + done.stderr).decode()

    listed = re.findall(r":\t(\w{8}) \t(\w.*)", tool("objdump -D -b binary -m aarch64 words"))
    project.write("words.s", "".join(f"{text}\n" for _, text in listed))
    needs = [next((name for mask, value, name in patterns if int(word, 16) & mask == value), "") for word, _ in listed]

    def accepted(*features):
        errors = tool("as", "+".join(["-march=armv8.2-a", *features]), "words.s")
        return set(range(len(listed))) - {int(line) - 1 for line in re.findall(r":(\d+): Error", errors)}

    for features in ([], ["fp16", "sve"], ["fp16", "sve", "sve2"], ["dotprod", "i8mm"], ["bf16"]):
        assert [listed[at] for at in accepted(*features) if needs[at] not in ("", *features)] == []
    plain = accepted()
    for feature in ("fp16", "dotprod", "i8mm", "bf16"):
        assert {needs[at] for at in accepted(feature) - plain} == {feature}


def test_vl_is_the_length_that_each_thread_has(project):
    source = """#include <arm_sve.h>
void relu(const float* src, float* dst, int begin, int end, int vl, float* vector) {
  if (vl != svcntb()) __builtin_trap();
  if (vl != LENGTH) return;
  if (begin == 0) svst1(svptrue_b32(), vector, svdup_f32(0));
  for (int i = begin; i < end; ++i) dst[i] = src[i] > 0 ? src[i] : 0;
}"""
    manifest = {"features": ["sve"], "supports": ONE_CASE, "work": "dst.size", "threads": 2}
    manifest |= {"buffers": {"vector": "vl"}, "defines": {"LENGTH": "vl"}}
    manifest["args"] = ["src", "dst", {"int": "begin"}, {"int": "end"}, {"int": "vl"}, "vector"]
    project.kernel("any.c", source, **manifest)
    project.kernel("one.c", source.replace("LENGTH", "32"), requires=["vl == 32"], **manifest)
    project.kernel("fixed.c", source.replace("LENGTH", "64"), **manifest)
    run = project.run(cases=[CASE])
    assert run.verdicts() == ["pass", "pass", ("fail", "unwritten")], run.out
    assert [result["checked"].get("vector_lengths") for result in run.results[:2]] == [
        "16, 32, 64, 128, 256 bytes",
        "left out: the device and `requires` allow only 32 bytes",
    ]
    assert run.results[1]["checked"]["arrays"] == "passed"
    assert "vector length of 16 bytes, and it passes with 64" in messages(run)["fixed"]


def test_a_manifest_may_have_its_own_vl(project):
    project.neon("parameter", parameters={"vl": [3]}, requires=["vl == 3"], supports=ONE_CASE)
    project.neon("let", let={"vl": "5"}, requires=["vl == 5"], supports=ONE_CASE)
    project.neon("neither", requires=["vl == 16"], supports=ONE_CASE)
    assert project.check("--dry-run", cases=[CASE]).out.endswith("1 case, 3 variants\n")


SME_INTRINSICS = """#include <arm_sme.h>
__arm_new("za") __attribute__((noinline)) static void clobber(void) { svzero_za(); }
__arm_new("za") __arm_locally_streaming void relu(const float* src, float* dst, int n) {
  for (int i = 0; i < n; i += svcntw()) {
    const svbool_t inside = svwhilelt_b32(i, n);
    svld1_hor_za32(1, 2, inside, src + i);
    clobber();
    svst1(inside, dst + i, svmax_x(inside, svread_hor_za32_m(svdup_f32(0), inside, 1, 2), 0.0f));
  }
}"""


@pytest.mark.skipif(not shutil.which("clang++-19"), reason="scripts/setup.sh --with sme has not been run")
def test_sme_intrinsics_build_and_a_lazy_save_of_za_works(project):
    project.kernel("tiles.c", SME_INTRINSICS, features=["sme"], supports=ONE_CASE)
    run = project.check(cases=[CASE])
    assert run.verdicts() == ["pass"], run.out + run.err
    assert run.results[0]["checked"]["vector_lengths"] == "16, 32, 64, 128, 256 bytes"


@needs_armv7
def test_a_missing_tool_is_named(project):
    tools = project.folder / "tools"
    tools.mkdir()
    project.environment["PATH"] = str(tools)
    assembly(project, "small", "armv7")
    for tool, package in (("qemu-arm", "qemu-user"), ("arm-linux-gnueabihf-g++", "g++-arm-linux-gnueabihf")):
        run = project.check(cases=[CASE])
        assert run.code == 3
        assert f"apt-get install {package}" in run.err
        (tools / tool).symlink_to(shutil.which(tool))


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"arch": "armv8"}, "architecture"),
        ({"arch": ["aarch64", "armv7"], "features": ["sve"]}, "Armv7 has no feature sve"),
        ({"args": [{"size_t2": [1, 2]}]}, "a size_t is a scalar"),
    ],
)
def test_bad_manifests(project, manifest, message):
    project.neon("bad", **manifest)
    run = project.check()
    assert run.code == 2
    assert message in run.err
