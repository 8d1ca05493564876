"""What the OpenCL drivers of boards and phones are documented to do, played by the mock in tests/mock_driver."""

import re
import shlex
import subprocess

import pytest
from conftest import RELU, ROOT
from drivers import default_variants

FEW_PROBES = {"supports": {"dtype": ["f32"], "shape": [RELU["shape"]]}}
MALI = {
    "MOCK_PLATFORM": "ARM Platform",
    "MOCK_NAME": "Mali-G52",
    "MOCK_DRIVER": "2.0",
    "MOCK_VERSION": "OpenCL 2.0 v1.r9p0",
    "MOCK_PROFILE": "FULL_PROFILE",
}


def link(library, *arguments):
    subprocess.run(["c++", "-std=c++20", "-shared", "-fPIC", "-o", library, *arguments], check=True)


@pytest.fixture(scope="session")
def mock(tmp_path_factory):
    library = tmp_path_factory.mktemp("mock") / "driver.so"
    link(library, ROOT / "tests/mock_driver/driver.cpp", "-Wl,--no-as-needed", "-l:libOpenCL.so.1")
    return library


@pytest.fixture
def board(project, mock):
    """A project on a board whose GPU is only in libmali.so. It has no other GPU, whatever this machine has."""
    (project.folder / "lib").mkdir()
    (project.folder / "lib/libmali.so").symlink_to(mock)
    project.environment |= MALI | {"LD_LIBRARY_PATH": str(project.folder / "lib"), "OCL_ICD_VENDORS": "pocl.icd"}
    return project


def listed(board):
    run = board.fuselab("devices")
    return run.out + run.err


def device_of(run):
    (device,) = run.document["devices"]
    return device


@pytest.mark.parametrize("name", ["libOpenCL.so", "libGLES_mali.so", "libmali.so"])
def test_a_vendors_library_comes_before_a_loader_without_a_gpu(board, name):
    (board.folder / "lib/libmali.so").rename(board.folder / "lib" / name)
    assert "Mali-G52" in listed(board)


ANDROID = {
    "libvndksupport.so": """void* android_load_sphal_library(const char* name, int flags) {
  return strcmp(name, "libOpenCL.so") ? nullptr : dlopen(MOCK, flags);
}""",
    "libOpenCL-pixel.so": """static void* driver;
void enableOpenCL() { driver = dlopen(MOCK, RTLD_NOW); }
void* loadOpenCLPointer(const char* name) { return driver ? dlsym(driver, name) : nullptr; }""",
}


@pytest.mark.parametrize("name", ANDROID)
def test_androids_ways_to_the_library(board, mock, name):
    (board.folder / "lib/libmali.so").unlink()
    board.write("lib/libOpenCL.so", "dlopen fails on this")
    source = board.write("way.cpp", f'#include <dlfcn.h>\n#include <string.h>\nextern "C" {{\n{ANDROID[name]}\n}}')
    link(board.folder / "lib" / name, source, f'-DMOCK="{mock}"')
    assert "Mali-G52" in listed(board)


def test_the_dynamic_linkers_error_is_reported(board):
    for name in ("libOpenCL.so.1", "libOpenCL.so"):
        board.write(f"lib/{name}", "too short")
    board.opencl("right")
    run = board.check()
    assert (run.code, "libOpenCL.so.1: file too short" in run.err, "pixel" in run.err) == (3, True, False)


def test_rusticl_is_asked_for_its_gpus_unless_the_user_has_chosen(board):
    board.environment |= {"MOCK_PLATFORM": "rusticl", "MOCK_NEEDS": "RUSTICL_ENABLE v3d"}
    board.environment.pop("RUSTICL_ENABLE", None)
    assert "Mali-G52" in listed(board)
    board.environment["RUSTICL_ENABLE"] = "llvmpipe"
    assert "Mali-G52" not in listed(board)


def test_a_new_release_of_malis_driver_builds_anew_and_makes_tables_stale(board):
    board.opencl("right", **FEW_PROBES)
    assert device_of(board.run())["driver"] == "ARM Platform 2.0 v1.r9p0"
    assert board.fuselab("table", "results.json", "-o", "table.json").code == 0
    board.environment["MOCK_VERSION"] = "OpenCL 2.0 v1.r26p0"
    run = board.check("--table", "table.json")
    assert (run.verdicts(), device_of(run)["key"]) == (["pass"], "opencl:Mali-G52")
    assert "the driver was ARM Platform 2.0 v1.r9p0, and is now ARM Platform 2.0 v1.r26p0" in run.err


@pytest.mark.parametrize(
    ("name", "version", "key"),
    [
        ("QUALCOMM Adreno(TM)", "OpenCL 2.0 Adreno(TM) 640", "QUALCOMM Adreno(TM) 640"),
        ("QUALCOMM", "OpenCL 2.0 Adreno(TM) 505", "QUALCOMM Adreno(TM) 505"),
        ("QUALCOMM Adreno(TM) 750", "OpenCL 3.0 Adreno(TM) 750", "QUALCOMM Adreno(TM) 750"),
        ("NVIDIA H200", "OpenCL 3.0 CUDA", "NVIDIA H200"),
    ],
)
def test_the_key_names_the_model(board, name, version, key):
    board.environment |= {"MOCK_NAME": name, "MOCK_VERSION": version, "MOCK_PLATFORM": "P", "MOCK_DRIVER": "580.1"}
    board.opencl("right", **FEW_PROBES)
    device = device_of(board.check())
    assert (device["key"], device["driver"]) == (f"opencl:{key}", "P 580.1")


@pytest.mark.parametrize("profiling", ["works", "refused", "unavailable"])
def test_without_profiling_the_host_times_and_says_so(board, profiling):
    board.environment["MOCK_PROFILING"] = profiling
    board.opencl("right", **FEW_PROBES)
    run = board.run()
    timing = run.results[0]["timing"]
    says = ["host" in timing["method"], device_of(run).get("timed_by_host", False), "host's clock" in run.err]
    assert (run.code, says) == (0, [profiling != "works"] * 3)
    assert min(timing["samples"]) > 0


def test_a_work_group_that_needs_too_many_registers_is_skipped(board):
    board.environment["MOCK_WORK_ITEMS"] = "64"
    board.opencl("right", parameters={"local_x": [256, 64]}, local=["local_x"], **FEW_PROBES)
    run = board.run()
    assert (run.code, run.verdicts()) == (0, [("skipped", "device_limit"), "pass"])
    assert run.results[1]["timing"]["median"] > 0


@pytest.mark.parametrize("local", [{}, {"local": [64]}])
def test_one_reset_does_not_condemn_a_kernel(board, local):
    board.environment |= {"MOCK_RESET_AT": "5", "MOCK_RESET_ONCE": str(board.folder / "reset")}
    board.opencl("right", **local, **FEW_PROBES)
    run = board.check()
    assert (run.code, run.verdicts()) == (0, ["pass"])
    assert "CL_OUT_OF_RESOURCES" in run.results[0]["checked"]["driver_error"]


def test_a_reset_during_the_copy_does_not_end_the_run(board):
    board.opencl("right", **FEW_PROBES)
    # Only the process that copies gets this far.
    board.environment |= {"MOCK_RESET_AT": "24", "MOCK_RESET_ONCE": str(board.folder / "reset")}
    run = board.run()
    assert (run.code, run.verdicts(), (board.folder / "reset").exists()) == (0, ["pass"], True)


def test_a_kernel_that_keeps_drawing_errors_is_blamed(board):
    board.environment["MOCK_RESET_AT"] = "12"
    board.opencl("erratic")
    assert board.check().verdicts() == [("crash", "driver")]


def test_only_the_kernel_that_resets_the_gpu_is_blamed(board):
    board.environment |= {"MOCK_GUILTY": "guilty", "MOCK_RESETS": str(board.folder / "resets")}
    board.opencl("innocent")
    source = "kernel void guilty(global const float* src, global float* dst, int n) {}"
    board.kernel("guilty.cl", source, entry="guilty", **FEW_PROBES)
    assert board.check("--jobs", 2).verdicts() == ["pass", ("crash", "driver")]


def run_with_sys_class(board, files):
    """Times a kernel where /sys/class holds only these files."""
    for name, text in files.items():
        board.write(f"class/{name}", text + "\n")
    script = f'mount --bind {shlex.quote(str(board.folder / "class"))} /sys/class && exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*launcher, "true"], check=False).returncode != 0:
        pytest.skip("mount namespaces are not permitted")
    board.opencl("right", local=[8], **FEW_PROBES)
    return board.run("--via", shlex.join(launcher))


def test_a_gpu_that_stays_at_a_low_clock_is_named(board):
    files = {
        "kgsl/kgsl-3d0/gpuclk": "257000000",
        "kgsl/kgsl-3d0/devfreq/max_freq": "585000000",
        "devfreq/soc:qcom,gpubw/cur_freq": "7980000",
        "thermal/thermal_zone0/type": "cpu-thermal",
        "thermal/thermal_zone0/temp": "47800",
    }
    run = run_with_sys_class(board, files)
    clocks = {"lowest_mhz": 257, "highest_mhz": 257, "possible_mhz": 585, "hottest_celsius": 48}
    assert (device_of(run)["clocks"], "stayed at 257 of 585 MHz" in run.err) == (clocks, True)


def test_samples_are_taken_again_while_the_gpus_clock_moves(board):
    gpu = "devfreq/fb000000.gpu"
    files = {
        "devfreq/dmc/cur_freq": "2112000000",
        f"{gpu}/cur_freq": "300000000",
        f"{gpu}/max_freq": "1000000000",
        f"{gpu}/governor": "simple_ondemand",
        "thermal/thermal_zone0/type": "soc-thermal",
        "thermal/thermal_zone0/temp": "80000",
        "thermal/thermal_zone1/type": "gpu-thermal",
        "thermal/thermal_zone1/temp": "61200",
    }
    board.environment["MOCK_CLOCK"] = str(board.folder / "class" / gpu / "cur_freq")
    run = run_with_sys_class(board, files)
    clocks = device_of(run)["clocks"]
    assert clocks.pop("retaken_samples") > 0
    assert clocks == {
        "governors": ["simple_ondemand"],
        "lowest_mhz": 300,
        "highest_mhz": 600,
        "possible_mhz": 1000,
        "hottest_celsius": 61,
    }
    assert max(run.results[0]["timing"]["samples"]) < 3600e9
    assert "300 to 600 MHz, under the governor simple_ondemand" in run.err


@pytest.mark.parametrize(
    ("device", "word", "verdict"),
    [
        ({"MOCK_PROFILE": "EMBEDDED_PROFILE"}, "long", ("skipped", "feature")),
        ({"MOCK_NO_IMAGES": "1"}, "image2d_t", ("skipped", "feature")),
        ({"MOCK_PROFILE": "EMBEDDED_PROFILE"}, "typo", ("build_error", "compile")),
        ({"MOCK_PROFILE": "EMBEDDED_PROFILE", "MOCK_EXTENSIONS": "cles_khr_int64"}, "long", ("build_error", "compile")),
    ],
)
def test_what_a_device_may_lack_is_a_skip_and_no_build_error(board, device, word, verdict):
    board.environment |= device | {"MOCK_REFUSES": word}
    board.opencl("plain", **FEW_PROBES)
    board.opencl("needy", before=f"// {word}", **FEW_PROBES)
    assert board.check().verdicts() == ["pass", verdict]


def test_rounding_toward_zero_is_a_feature_where_it_is_the_only_mode(board):
    assert "rounds_to_zero" not in listed(board)
    board.environment["MOCK_ROUNDS_TO_ZERO"] = "1"
    assert [word for word in listed(board).split() if "zero" in word] == ["rounds_to_zero"]
    board.environment["MOCK_EXTENSIONS"] = "cl_khr_fp16"
    assert "rounds_to_zero half_rounds_to_zero" in listed(board)


@pytest.mark.parametrize(
    ("device", "default"),
    [
        ({}, "conv_cl/vec_size=4,tile_rows=2,local_x=8"),
        ({"MOCK_DISCRETE": "1"}, "conv_local_cl/vec_size=4,tile_rows=4,local_x=8,local_y=8"),
        ({"MOCK_LOCAL_MEMORY": "1"}, "conv_local_cl/vec_size=4,tile_rows=4,local_x=8,local_y=8"),
    ],
)
def test_the_default_convolution_follows_the_local_memory(board, device, default):
    board.environment |= device
    board.config({"op": "conv", "shape": [1, 5, 6, 8], "kernel_size": [3, 3], "out_channels": 8})
    (line,) = default_variants(board, "--device", "opencl")
    assert line.endswith("/" + default)


def test_a_relaxed_kernel_is_not_the_default_though_it_is_made_for_the_device(board):
    board.environment["MOCK_DISCRETE"] = "1"
    conv = {"op": "conv", "shape": [1, 5, 6, 8], "kernel_size": [3, 3], "out_channels": 8}
    # The kernel for local memory takes no such vector, and Winograd's does.
    board.config(conv | {"parameters": {"vec_size": [16]}})
    (line,) = default_variants(board, "--device", "opencl")
    assert "/conv_cl/" in line


def test_a_relaxed_kernel_that_is_named_first_is_the_default(board):
    model = {
        "tensors": {"x": {"shape": [1, 6, 6, 4]}, "w": {"shape": [4, 3, 3, 4]}},
        "inputs": ["x", "w"],
        "outputs": ["y"],
        "nodes": [{"op": "conv", "inputs": ["x", "w"], "outputs": ["y"]}],
    }
    winograd = ROOT / "kernels/conv/conv_winograd_cl.json"
    run = board.fuselab("graph", board.write("model.json", model), "--kernels", winograd, "-o", "results.json")
    assert {result["kernel"] for result in run.results} == {"conv_winograd_cl", "end_to_end"}


@pytest.mark.parametrize(("device", "unroll"), [({}, 3), ({"MOCK_DISCRETE": "1"}, 1)])
def test_a_kernels_default_values_follow_the_device(board, device, unroll):
    board.environment |= device
    board.opencl("right", parameters={"unroll": [1, 2]}, defaults={"integrated_gpu": {"unroll": 3}}, **FEW_PROBES)
    run = board.check()
    assert sorted(result["parameters"]["unroll"] for result in run.results) == [1, 2, 3]
    assert [result["parameters"]["unroll"] for result in run.results if result.get("default")] == [unroll]


def test_a_default_keeps_to_the_values_that_a_config_lists(board):
    board.opencl("right", parameters={"unroll": [1, 2]}, defaults={"integrated_gpu": {"unroll": 3}})
    run = board.check("--dry-run", cases=[RELU | {"parameters": {"unroll": [4, 5]}}])
    assert [line[-1] for line in run.out.splitlines() if "unroll=" in line] == ["4", "5"]


def test_a_default_may_follow_the_case(board):
    defaults = {"gpu": {"unroll": "is_long ? 3 : 2"}}
    board.opencl("right", parameters={"unroll": [1, 2]}, let={"is_long": "dst.size > 99"}, defaults=defaults)
    board.config(RELU | {"shape": [[99], [100]]})
    assert [line[-1] for line in default_variants(board, "--device", "opencl", kernels="right")] == ["2", "3"]


def test_a_kernel_is_the_default_only_for_the_cases_that_it_names(board):
    board.opencl("for_long", default_if="dst.size > 99")
    board.opencl("for_any")
    board.config(RELU | {"shape": [[99], [100]]})
    lines = default_variants(board, "--device", "opencl", kernels="/for_")
    assert [re.search(r"for_\w+", line)[0] for line in lines] == ["for_any", "for_long"]


@pytest.mark.parametrize(
    ("case", "default"),
    [
        ({"op": "fully_connected", "shape": [32, 256], "out_channels": 256}, "fully_connected_cl/"),
        ({"op": "fully_connected", "shape": [2048, 256], "out_channels": 256}, "fully_connected_local_cl/"),
        ({"op": "conv", "shape": [8, 112, 112, 32], "kernel_size": [1, 1], "out_channels": 16}, "local_x=4,local_y=64"),
        ({"op": "depthwise", "shape": [1, 28, 28, 58], "kernel_size": [3, 3]}, "3x3_nhwc_cl/vec_size=2,"),
        ({"op": "depthwise", "shape": [1, 28, 28, 64], "kernel_size": [5, 5]}, "depthwise_slide_nhwc_cl/"),
        ({"op": "elementwise", "function": "mul", "shape": [2, 7, 8], "rhs_shape": [2, 1, 8]}, "_broadcast_cl/"),
    ],
)
def test_a_graphics_cards_default_suits_the_layer(board, case, default):
    board.environment |= {"MOCK_DISCRETE": "1"}
    board.config(case)
    (line,) = default_variants(board, "--device", "opencl")
    assert default in line


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"unrol": 3}, "unroll"),
        ({"unroll": [1, 2]}, "one value"),
        ({"unroll": "2 * unroll"}, "not on a parameter"),
        ({"unroll": "dst.zero_point"}, "the quantization"),
        ({"unroll": "1 / (dst.size - dst.size)"}, "not finite"),
    ],
)
def test_a_wrong_default_is_refused(project, values, cause):
    project.opencl("right", parameters={"unroll": [1, 2]}, defaults={"gpu": values})
    run = project.check("--dry-run")
    assert (run.code, "$.defaults.gpu.unrol" in run.err, cause in run.err) == (2, True, True)


def test_a_cpu_driver_here_has_the_guard_pages_that_the_gpu_lacks(project, mock):
    (project.folder / "lib").mkdir()
    (project.folder / "lib/libmali.so").symlink_to(mock)
    settings = MALI | {"LD_LIBRARY_PATH": str(project.folder / "lib"), "MOCK_DISCRETE": "1"}
    # No instrumented build can call tgamma, so only the guard pages see the read.
    relu = "dst[i] = fmax(src[i], 0.0f) + 0.0f * tgamma(2.0f + (n & 1));"
    project.opencl("right", relu, **FEW_PROBES)
    project.opencl("stray", relu + "const float dropped = ((volatile global float*)src)[i + 1];", **FEW_PROBES)
    run = project.check("--via", shlex.join(["env", *(f"{name}={value}" for name, value in settings.items())]))
    assert device_of(run)["name"] == "Mali-G52"
    assert run.verdicts() == ["pass", ("fail", "out_of_bounds")], run.out
    assert run.results[0]["checked"]["guard_pages"] == "passed"
    assert "which has guard pages" in run.results[1]["fault"]["message"]
