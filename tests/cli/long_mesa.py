"""The built-in OpenCL kernels on Mesa, from Debian 13's backports. It needs root, and an x86-64 machine.

rusticl runs them on the processor. Mesa's compilers for an Adreno 660 and a Mali-G57 only build them: a shim stands in
for the GPU's kernel driver, and nothing executes. The Mali compiler is only in the arm64 package, so QEMU runs it.
"""

import hashlib
import json
import math
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from conftest import ROOT, Project
from drivers import default_variants

MANIFESTS = sorted(file for file in ROOT.glob("kernels/*/*_cl.json") if file.parent.name != "internal")
LLVMPIPE = ["RUSTICL_ENABLE=llvmpipe"]
# Without RUSTICL_ENABLE, since the worker must set it.
ADRENO = ["FD_GPU_ID=660", "LD_PRELOAD=libfreedreno_noop_drm_shim.so"]
MALI = ["RUSTICL_ENABLE=panfrost", "PAN_GPU_ID=9093", "LD_PRELOAD=libpanfrost_noop_drm_shim.so"]
# Both compilers spill with this variant for CPUs, so it shows that spills are seen.
TOO_LARGE = "depthwise_3x3_band_cl/vec_size=8,tile_h=1,tile_w=2"


def mesa_root(architecture):
    root = ROOT / "build/mesa" / architecture
    if not root.exists():
        root.parent.mkdir(exist_ok=True)
        packages = "mesa-opencl-icd,mesa-drm-shim,ocl-icd-libopencl1,base-files,dash,coreutils,findutils,libc-bin"
        sources = [f"deb http://deb.debian.org/debian {suite} main" for suite in ("trixie", "trixie-backports")]
        options = [f"--architectures={architecture}", f"--include={packages}", "--variant=extract"]
        options.append('--aptopt=APT::Default-Release "trixie-backports"')
        partial = root.with_suffix(f".{os.getpid()}")
        subprocess.run(["mmdebstrap", "--quiet", *options, "trixie", partial, *sources], check=True)
        partial.rename(root)
    return root


@pytest.fixture(scope="module")
def in_root(tmp_path_factory):
    """The start of a command line for the x86-64 root, which sees the sources and the tests' folders."""
    script = (
        'root=$1; for folder in /proc /dev /sys "$2" "$3"; do '
        'mkdir -p "$root$folder" && mount --rbind "$folder" "$root$folder" || exit; '
        'done; shift 3; exec chroot "$root" env "$@"'
    )
    folders = (mesa_root("amd64"), ROOT / "kernels", tmp_path_factory.getbasetemp())
    return ["unshare", "--mount", "sh", "-c", script, "sh", *map(str, folders)]


def cases_of(op):
    """Each type, with an activation of a few instructions unless the operator is about activations."""
    cases = json.loads((ROOT / "tests/every_variant.json").read_text())["cases"]
    case = next(case for case in cases if op in ([case["op"]] if isinstance(case["op"], str) else case["op"]))
    case["op"] = op
    if case.get("activation") in ("gelu", "elu"):
        case["activation"] = "relu6"
    further = {
        "depthwise": {"kernel_size": [[3, 3], [7, 7]], "stride": [2, 2]},
        "elementwise": {"shape": [4, 48], "rhs_shape": [48]},
    }
    return [case, case | further[op]] if op in further else [case]


def is_for_cpus(manifest):
    return json.loads(manifest.read_text()).get("features") == ["cpu"]


def type_of(result_id):
    return re.search(r"/(b?f\d+|qasymm8\w*|[us]\d+)/", result_id)[1]


def defaults_of(project, manifest, launcher):
    """For each build of the kernel's default variant on the device, the id of a result and the macros."""
    project.kernels = [str(manifest)]
    project.config(*cases_of(manifest.parent.name))
    builds = {}
    for line in default_variants(project, "--macros", "--via", shlex.join(launcher)):
        result_id, *build = line.split("\t")
        builds.setdefault(tuple(build), result_id)
    return {result_id: build for build, result_id in builds.items()}


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda file: file.stem)
def test_rusticl_passes_the_default_variant(project, in_root, manifest):
    """This is the default on an integrated GPU. The other tests run the default on a CPU."""
    launcher = [*in_root, *LLVMPIPE]
    first_of_type = {}
    for result_id in defaults_of(project, manifest, launcher if is_for_cpus(manifest) else [*in_root, *ADRENO]):
        first_of_type.setdefault(type_of(result_id), result_id)
    # Each type takes some seconds, so a kernel runs on its last one unless FUSELAB_EVERY_TYPE is set.
    ids = list(first_of_type.values())[0 if "FUSELAB_EVERY_TYPE" in os.environ else -1 :]
    options = ["--filter", f"^({'|'.join(map(re.escape, ids))})$", "--via", shlex.join(launcher), "--timeout", 600]
    run = project.fuselab("check", "config.json", "-o", "results.json", "--jobs", 1, *options)
    assert run.verdicts() == ["pass"] * max(1, len(ids)), run.out
    assert "llvmpipe" in run.document["devices"][0]["name"]


@dataclass
class Program:
    id: str
    # Without a suffix.
    path: Path
    options: str
    needs_local_memory: bool = False
    adreno_report: str = ""

    def work_items(self):
        return math.prod(int(size) for size in re.findall(r"local_[xy]=(\d+)", self.id))


def write_program(folder, result_id, build, manifest):
    source, *macros = build
    stated = json.loads(manifest.read_text())
    lines = ["#define " + macro.removeprefix("-D").replace("=", " ", 1) for macro in macros]
    lines += [
        f'#include "{file}"' for file in (source, *(manifest.parent / more for more in stated.get("sources", [])))
    ]
    path = folder / str(len(list(folder.glob("*.cl"))))
    path.with_suffix(".cl").write_text("\n".join(lines) + "\n")
    options = " ".join([f"-I {ROOT}/kernels/common", *stated.get("options", [])])
    return Program(result_id, path, options, source.endswith(("_local.cl", "depthwise_slide_nhwc.cl")))


def reports_of(command, jobs):
    """What tests/mesa/build_programs.cpp and the compiler print for each job. A crash ends only one job."""
    reports = []
    while len(reports) < len(jobs):
        text = "".join("\t".join(map(str, job)) + "\n" for job in jobs[len(reports) :])
        run = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace", check=False)
        _, *more = re.split(r"^program .*\n", run.stderr, flags=re.MULTILINE)
        assert more, run.stderr
        reports += more
    return reports


def build_tool(compiler, folder, root):
    (folder / "CL").symlink_to("/usr/include/CL")
    options = ["-std=c++20", f"-I{folder}", "-static-libstdc++", "-static-libgcc", "-rdynamic", "-o", folder / "tool"]
    loader = [next(root.glob("usr/lib/*/libOpenCL.so.1")), "-Wl,--allow-shlib-undefined"]
    subprocess.run([compiler, *options, ROOT / "tests/mesa/build_programs.cpp", *loader], check=True)
    return folder / "tool"


@pytest.fixture(scope="module")
def programs(tmp_path_factory, in_root):
    """TOO_LARGE, and then each kernel's default on an integrated GPU, all built for Adreno."""
    folder = tmp_path_factory.mktemp("programs")
    project = Project(folder, folder / "cache")
    launcher = [*in_root, *ADRENO]
    project.config(*cases_of("depthwise"))
    line = project.fuselab("check", "config.json", "--dry-run", "--macros", "--filter", TOO_LARGE).out.splitlines()[0]
    found = [write_program(folder, TOO_LARGE, line.split("\t")[1:], ROOT / "kernels/depthwise/depthwise_cl.json")]
    for manifest in MANIFESTS:
        if is_for_cpus(manifest):
            continue
        defaults = defaults_of(project, manifest, launcher)
        assert defaults, manifest
        found += [write_program(folder, *default, manifest) for default in defaults.items()]
    settings = ["RUSTICL_ENABLE=freedreno", "IR3_SHADER_DEBUG=cs", "MESA_SHADER_CACHE_DISABLE=true"]
    tool = build_tool("g++", folder, mesa_root("amd64"))
    jobs = [(program.path, program.path.with_suffix(".bin"), program.options) for program in found]
    for program, report in zip(found, reports_of([*launcher, *settings, tool], jobs), strict=True):
        program.adreno_report = report
    return found


def faults_of(program, report, spills):
    limits = [int(limit) for limit in re.findall(r"^kernel \w+ (\d+) ", report, re.MULTILINE)]
    if not limits:
        return [f"{program.id} does not build: {report[-1000:]}"]
    faults = [f"{program.id} spills {spills} times"] if spills > 0 else []
    return faults + [f"{program.id} can have only {min(limits)} work-items"] * (min(limits) < program.work_items())


def test_adrenos_compiler_builds_each_default_without_spills(programs):
    def faults(program):
        # A store to private memory that the kernel has not asked for is a spill.
        report = program.adreno_report
        return faults_of(program, report, len(re.findall(r"\bstp\.", report)) - report.count("@store_scratch"))

    assert "spills" in faults(programs[0])[0]
    assert [fault for program in programs[1:] for fault in faults(program)] == []
    print(f"{len(programs) - 1} programs")


def test_malis_compiler_builds_each_default_without_spills(programs, tmp_path):
    root = mesa_root("arm64")
    # Each build takes seconds, so only a type's last case is built. The kernels for local memory are never Mali's
    # default, so each only has to build, on one type.
    last = {
        (program.id.split("/")[-2], program.needs_local_memory or type_of(program.id)): program
        for program in programs[1:]
    }
    chosen = [programs[0], *last.values()]
    kept = {}
    for program in chosen:
        # Mesa's compilers share the front end, so its SPIR-V need not be made again under emulation.
        binary = program.path.with_suffix(".bin").read_bytes()
        program.path.with_suffix(".spv").write_bytes(binary[binary.index(bytes.fromhex("03022307")) :])
        # A report holds for as long as the root does.
        kept[program.id] = root / f"report-{hashlib.sha256(binary).hexdigest()}"
    settings = [*MALI, "BIFROST_MESA_DEBUG=shaderdb", "OCL_ICD_VENDORS=libRusticlOpenCL.so.1"]
    command = ["env", "MESA_SHADER_CACHE_DISABLE=true", "qemu-aarch64", "-cpu", "cortex-a72", "-L", root]
    command += [part for setting in settings for part in ("-E", setting)]
    new = [program for program in chosen if not kept[program.id].exists()]
    jobs = [(program.path, program.path.with_suffix(".spv"), "") for program in new]
    reports = reports_of([*command, build_tool("aarch64-linux-gnu-g++", tmp_path, root)], jobs)
    for program, report in zip(new, reports, strict=True):
        kept[program.id].write_text(report)
    faults = []
    for program in chosen:
        report = kept[program.id].read_text()
        spills = max(map(int, re.findall(r"(\d+):\d+ spills:fills", report)), default=0)
        faults.append(faults_of(program, report, 0 if program.needs_local_memory else spills))
    assert "spills" in faults[0][0]
    assert not any(faults[1:]), "\n".join(fault for own in faults[1:] for fault in own)
    print(f"{len(chosen) - 1} programs")
