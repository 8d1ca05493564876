"""Times PyTorch and CLBlast as fuselab times a kernel: on the device's clock, after a read of 512 MiB."""

import ctypes
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
import pyopencl
import torch
from layers import Layer
from torch.nn import functional

FLUSHED_BYTES = 512 << 20
SAMPLES = 15
TORCH_TYPES = {"f32": torch.float32, "f16": torch.float16}

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False


def torch_nanoseconds(work: Callable[[], object]) -> float:
    flushed = torch.ones(FLUSHED_BYTES // 4, device="cuda")
    samples = []
    for _ in range(3 + SAMPLES):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # Twice, so that the host has queued the work before the device gets to it.
        flushed.sum()
        flushed.sum()
        start.record()
        work()
        end.record()
        end.synchronize()
        samples.append(1e6 * start.elapsed_time(end))
    return float(statistics.median(samples[3:]))


def torch_work(layer: Layer) -> Callable[[], object]:
    """The layer's main step alone. PyTorch would take further steps for a bias and an activation."""

    def random(*shape: int) -> Any:
        values = torch.randn(shape, device="cuda", dtype=TORCH_TYPES[layer.dtype])
        is_channels_last = len(shape) == 4 and layer.layout == "nhwc"
        return values.contiguous(memory_format=torch.channels_last) if is_channels_last else values

    n, h, w, c, outputs, side = layer.n, layer.h, layer.w, layer.c, layer.out_channels, layer.kernel
    image, rows = (n, c, h, w), (n * h, w, c)
    window = {"stride": layer.stride, "padding": layer.padding}
    steps: dict[str, tuple[Callable[..., object], list[tuple[int, ...]]]] = {
        "conv": (partial(functional.conv2d, **window), [image, (outputs, c, side, side)]),
        "depthwise": (partial(functional.conv2d, groups=c, **window), [image, (c, 1, side, side)]),
        "max_pool": (partial(functional.max_pool2d, kernel_size=side, **window), [image]),
        "average_pool": (partial(functional.adaptive_avg_pool2d, output_size=1), [image]),
        "add": (torch.add, [image, image]),
        "mul": (torch.mul, [image, (n, c, 1, 1)]),
        "fully_connected": (functional.linear, [(n * w, c), (outputs, c)]),
        "matmul": (torch.bmm, [rows, (n * h, c, outputs)]),
        "matmul_transposed": (lambda left, right: torch.bmm(left, right.mT), [rows, (n * h, outputs, c)]),
        "softmax": (partial(torch.softmax, dim=-1), [rows]),
        "layer_norm": (lambda x, gamma, beta: functional.layer_norm(x, (c,), gamma, beta), [rows, (c,), (c,)]),
        "rms_norm": (lambda x, gamma: functional.rms_norm(x, (c,), gamma), [rows, (c,)]),
    }
    function, shapes = steps[layer.op]
    return partial(function, *(random(*shape) for shape in shapes))


def torch_layer(layer: Layer) -> float | None:
    """PyTorch has no 8-bit layers on a GPU, and no 4-bit weights beside f32."""
    has_it = layer.dtype in TORCH_TYPES and layer.op != "matmul_q4"
    return torch_nanoseconds(torch_work(layer)) if has_it else None


def cublas(rows: int, depth: int, columns: int) -> float:
    left, right = torch.randn(rows, depth, device="cuda"), torch.randn(columns, depth, device="cuda")
    return torch_nanoseconds(lambda: left @ right.T)


class ClBlast:
    def __init__(self, device_name: str) -> None:
        devices = (device for platform in pyopencl.get_platforms() for device in platform.get_devices())
        self.context = pyopencl.Context([next(device for device in devices if device.name.strip() == device_name)])
        self.queue = pyopencl.CommandQueue(self.context, properties=pyopencl.command_queue_properties.PROFILING_ENABLE)
        source = "kernel void sweep(global float4* x) { float4 v = x[get_global_id(0)]; if (v.x + v.y + v.z + v.w > 9) *x = v; }"
        self.sweep = pyopencl.Program(self.context, source).build().sweep
        self.flushed = self.random(FLUSHED_BYTES // 4)
        self.library = ctypes.CDLL("libclblast.so.1")

    def random(self, count: int) -> Any:
        values = numpy.random.default_rng(1).random(count, dtype=numpy.float32)
        return pyopencl.Buffer(self.context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=values)

    def gemm(self, rows: int, depth: int, columns: int) -> float:
        """The faster of the two orders that the weights can be stored in."""
        return min(self.gemm_with(rows, depth, columns, transposed) for transposed in (False, True))

    def gemm_with(self, rows: int, depth: int, columns: int, transposed: bool) -> float:
        size, pointer = ctypes.c_size_t, ctypes.c_void_p
        left, right, out = (self.random(count) for count in (rows * depth, depth * columns, rows * columns))
        # Its own temporary buffer would be allocated inside the timed span.
        scratch = self.random(3 * (rows + 256) * (depth + 256) + 3 * (rows + depth + 512) * (columns + 256))
        row_major, as_it_is, transpose = 101, 111, 112
        samples = []
        for _ in range(3 + SAMPLES):
            flushes = [self.sweep(self.queue, (FLUSHED_BYTES // 16,), None, self.flushed) for _ in range(6)]
            last = pointer()
            status = self.library.CLBlastSgemmWithTempBuffer(
                *(row_major, as_it_is, transpose if transposed else as_it_is, size(rows), size(columns), size(depth)),
                *(ctypes.c_float(1), pointer(left.int_ptr), size(0), size(depth)),
                *(pointer(right.int_ptr), size(0), size(depth if transposed else columns)),
                *(ctypes.c_float(0), pointer(out.int_ptr), size(0), size(columns)),
                *(ctypes.byref(pointer(self.queue.int_ptr)), ctypes.byref(last), pointer(scratch.int_ptr)),
            )
            if status != 0:
                raise SystemExit(f"CLBlast gave the status {status}")
            self.queue.finish()
            # It may launch several kernels, and gives only the last one's event.
            samples.append(pyopencl.Event.from_int_ptr(last.value).profile.end - flushes[-1].profile.end - self.gap())
        return float(statistics.median(samples[3:]))

    def gap(self) -> int:
        """The idle time between two queued kernels, which a single kernel's own time does not include."""
        events = [self.sweep(self.queue, (FLUSHED_BYTES // 16,), None, self.flushed) for _ in range(3)]
        self.queue.finish()
        return int(events[2].profile.start - events[1].profile.end)
