"""Times PyTorch and CLBlast as fuselab times a kernel: on the device's clock, after a read of 512 MiB."""

import ctypes
import statistics
from collections.abc import Callable
from typing import Any

import numpy
import pyopencl
import torch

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


def depthwise(channels: int, side: int, stride: int, dtype: str, layout: str) -> tuple[float, float]:
    """The convolution alone, and with its bias and relu6."""
    form = torch.channels_last if layout == "nhwc" else torch.contiguous_format
    source, weights, bias = (
        torch.randn(shape, device="cuda", dtype=TORCH_TYPES[dtype]).contiguous(memory_format=form)
        for shape in ((64, channels, side, side), (channels, 1, 3, 3), (1, channels, 1, 1))
    )

    def convolve() -> Any:
        return torch.nn.functional.conv2d(source, weights, None, stride, 1, 1, channels)

    return torch_nanoseconds(convolve), torch_nanoseconds(lambda: convolve().add_(bias).clamp_(0, 6))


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
