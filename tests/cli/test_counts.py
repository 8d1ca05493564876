"""Instruction counts under emulation. The kernels are assembly, so the right counts are known."""

import subprocess
from pathlib import Path

import pytest
from conftest import FUSELAB, RELU

SIZE = 100
CASE = RELU | {"shape": [SIZE]}
# Two before the loop, five for each element, and the return.
PLAIN = 2 + 5 * SIZE + 1


def assembly(project, name, first="", after="", **manifest):
    source = f"""  .text
  .global relu
relu:
{first}
  movi v1.4s, #0
  cbz w2, 2f
1:
  ldr s0, [x0], #4
  fmax s0, s0, s1
  str s0, [x1], #4
  subs w2, w2, #1
  b.ne 1b
2:
  ret
{after}
"""
    project.kernel(f"{name}.S", source, **manifest)


def counts(project, *options):
    run = project.run("--device", "neon", *options, cases=[CASE])
    assert run.code == 0, run.out + run.err
    return {result["kernel"]: result["timing"]["median"] for result in run.results}


def test_counts_are_exact(project):
    assembly(project, "plain")
    # This is longer than QEMU's longest block, and crosses a page.
    assembly(project, "long", first=".rept 1500\n nop\n .endr")
    # Older disassemblers do not know these.
    assembly(
        project, "recent", first="udot v2.4s, v3.16b, v4.16b\n fadd v2.8h, v2.8h, v2.8h", features=["dotprod", "fp16"]
    )
    # Only the first call takes the long way.
    lazy = "adrp x9, ready\n ldr w10, [x9, :lo12:ready]\n cbnz w10, 3f\n mov w10, #1\n str w10, [x9, :lo12:ready]\n3:"
    assembly(project, "lazy", first=lazy, after=".bss\n .balign 4\nready: .zero 4")
    # What a kernel prints is not taken for the log.
    write = "mov x9, x0\n mov x10, x1\n mov x11, x2\n mov x0, #2\n adr x1, text\n mov x2, #13\n mov x8, #64\n svc #0"
    restore = "\n mov x0, x9\n mov x1, x10\n mov x2, x11"
    assembly(project, "prints", first=write + restore, after='text: .ascii "fuselab-stop\\n"')
    expected = {"plain": PLAIN, "long": PLAIN + 1500, "recent": PLAIN + 2, "lazy": PLAIN + 3, "prints": PLAIN + 11}
    assert counts(project, "--jobs", 1) == expected


def test_the_shares_of_a_threaded_kernel_are_summed(project):
    first = "add x0, x0, w2, uxtw #2\n add x1, x1, w2, uxtw #2\n sub w2, w3, w2"
    arguments = ["src", "dst", {"int": "begin"}, {"int": "end"}]
    assembly(project, "shared", first=first, args=arguments, work="dst.size", threads=4)
    assert counts(project) == {"shared": 4 * (3 + 3) + 5 * SIZE}


def test_the_c_library_counts_too(project):
    for name, length in (("short", 1 << 10), ("long", 1 << 16)):
        project.neon(
            name,
            first=f"static char text[1 << 16]; void* (*volatile set)(void*, int, size_t) = memset; set(text, 1, {length});",
        )
    found = counts(project)
    # No instruction stores more than 64 bytes.
    assert found["long"] - found["short"] >= ((1 << 16) - (1 << 10)) // 64


def test_a_kernels_own_thread_and_child_do_not_disturb_the_count(project):
    source = """#include <pthread.h>
#include <unistd.h>
static void* idle(void* unused) {
  for (;;) usleep(100);
  return unused;
}
static volatile int is_busy = 1;
__attribute__((constructor)) static void start(void) {
  if (!is_busy) return;
  pthread_t thread;
  pthread_create(&thread, 0, idle, 0);
  if (fork() == 0) idle(0);
}
void relu(const float* src, float* dst, int n) {
  for (int i = 0; i < n; ++i) dst[i] = src[i] > 0 ? src[i] : 0;
}"""
    project.kernel("busy.c", source)
    project.kernel("alone.c", source.replace("is_busy = 1", "is_busy = 0"))
    assembly(project, "plain")
    found = counts(project, "--jobs", 1)
    assert (found["busy"], found["plain"]) == (found["alone"], PLAIN)


def trace(thread, address):
    return f"Trace {thread}: 0x7f00 [00000000/{address:016x}/00000001/00000200] \n"


def listing(address, length):
    return "IN: \n" + "".join(f"0x{address + 4 * index:08x}:  d503201f  nop\n" for index in range(length)) + "\n"


def dump(address, length):
    """What a QEMU without a disassembler writes."""
    lines = [f"OBJD-T: {'1f2003d5' * min(8, length - first)}\n" for first in range(0, length, 8)]
    return f"IN: \n0x{address:08x}:  \n{''.join(lines)}\n"


STOPPED = "Stopped execution of TB chain before 0x7f00 [0000000000001000] \n"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (dump(0x1000, 19) + trace(0, 0x1000) * 2, "38"),
        (listing(0x1000, 3) + trace(0, 0x1000) + listing(0x1000, 5) + trace(0, 0x1000) * 2, "13"),
        (listing(0x1000, 3) + trace(0, 0x1000) + STOPPED + trace(0, 0x1000), "3"),
        (listing(0x1000, 3) + listing(0x2000, 7) + trace(1, 0x2000) + trace(0, 0x1000) + trace(0, 0x2000), "10"),
        (trace(0, 0x1000), ""),
    ],
    ids=["no disassembler", "other code at the address", "a signal", "another thread", "no listing, no count"],
)
def test_the_log_of_a_mock_emulator(project, log, expected):
    project.write("log", f"fuselab-start\n{log}fuselab-stop\n")
    emulator = project.write("emulator", '#!/bin/bash\ncat log >"$6"\nod -An -td8 -N8 <&65\n')
    emulator.chmod(0o755)
    command = [Path(FUSELAB).with_name("fuselab-count"), emulator]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, timeout=60)
    assert done.stdout.strip() == expected
