#include "harness/device/worker/neon_trampoline.h"

#include <cstddef>

#include "harness/device/worker/neon_cpu.h"
#include "harness/device/worker/supervisor.h"

namespace fuselab::worker {
namespace {

#if defined(__arm__)
constexpr char kIntegerPrefix = 'r';
constexpr int kFirstKept = 4;
constexpr int kLastKept = 11;
constexpr const char* kControlRegister = "FPSCR";
// The others are flags, which a function may change.
constexpr Word kControlBits = 0x07ffff00;
#else
constexpr char kIntegerPrefix = 'x';
constexpr int kFirstKept = 19;
constexpr int kLastKept = 29;
constexpr const char* kControlRegister = "FPCR";
constexpr Word kControlBits = ~Word{0};
#endif

// d8 to d15, and then the integer registers that a function must keep.
struct KeptRegisters {
  std::array<std::uint64_t, 8> floats;
  std::array<Word, kLastKept - kFirstKept + 1> integers;
};

// Each register has its own value, in both halves.
constexpr KeptRegisters kMarks = [] {
  KeptRegisters marks{};
  std::uint64_t next = 0x5eed0000c0de0000;
  for (std::uint64_t& mark : marks.floats) mark = next += 0x100000001;
  for (Word& mark : marks.integers) mark = static_cast<Word>(next += 0x100000001);
  return marks;
}();

// The trampoline fills in the first two.
struct AtEntry {
  const Word* stack;
  Word control;
  const CallState* state;
};

// After the call, no register can be trusted to find it.
thread_local AtEntry at_entry;

}  // namespace

extern "C" {
void fuselab_call(const CallState* state, void* entry, const void* marks, bool has_sme);
[[gnu::visibility("hidden"), gnu::used]] void fuselab_returned(const void* registers, const Word* stack,
                                                               Word control, Word streaming);
}

void fuselab_returned(const void* registers, const Word* stack, Word control, Word streaming) {
  // These come first, since a change of mode also clears d8 to d15.
  if ((streaming & 1U) != 0) abort_with_finding("returned in streaming mode; it must end with smstop");
  if ((streaming & 2U) != 0) abort_with_finding("returned with ZA enabled; it must end with smstop za");
  if (const auto moved =
          static_cast<std::intptr_t>(reinterpret_cast<Word>(stack) - reinterpret_cast<Word>(at_entry.stack));
      moved != 0) {
    abort_with_finding("changed sp by " + std::to_string(moved) +
                       " bytes; a function must restore the stack pointer");
  }
  const auto& kept = *static_cast<const KeptRegisters*>(registers);
  const auto compare = [](const auto& now, const auto& marks, char prefix, std::size_t first) {
    for (std::size_t at = 0; at < now.size(); ++at) {
      if (now[at] == marks[at]) continue;
      const auto name = [&](std::size_t position) { return prefix + std::to_string(first + position); };
      abort_with_finding("changed " + name(at) + "; a function must restore " + name(0) + " to " +
                         name(now.size() - 1));
    }
  };
  compare(kept.integers, kMarks.integers, kIntegerPrefix, kFirstKept);
  compare(kept.floats, kMarks.floats, 'd', 8);
  if (const Word changed = (control ^ at_entry.control) & kControlBits; changed != 0) {
    const char* part = (changed >> 24U & 1U) != 0   ? "flush-to-zero bit"
                       : (changed >> 22U & 3U) != 0 ? "rounding mode"
                                                    : "control bits";
    abort_with_finding(std::string("changed ") + kControlRegister + "; a function must restore its " + part);
  }
  const CallState& state = *at_entry.state;
  for (std::size_t at = state.argument_bytes / sizeof(Word); at < state.copied_bytes / sizeof(Word); ++at) {
    if (stack[at] == state.stack[at]) continue;
    abort_with_finding("wrote to its caller's frame, at sp + " + std::to_string(at * sizeof(Word)) +
                       " of the sp that it was called with");
  }
}

void call_checked(const CallState& state) {
  at_entry.state = &state;
  fuselab_call(&state, &at_entry, &kMarks, has_sme());
}

}  // namespace fuselab::worker

// The numbers are offsets in CallState, and kStackBytes.
#if defined(__aarch64__)
static_assert(offsetof(fuselab::worker::CallState, stack) == 224);
asm(R"(
  .pushsection .text
  .balign 4
  .global fuselab_call
  .hidden fuselab_call
  .type fuselab_call, %function
  .macro fuselab_kept operation, base
  \operation d8, d9, [\base]
  \operation d10, d11, [\base, #16]
  \operation d12, d13, [\base, #32]
  \operation d14, d15, [\base, #48]
  \operation x19, x20, [\base, #64]
  \operation x21, x22, [\base, #80]
  \operation x23, x24, [\base, #96]
  \operation x25, x26, [\base, #112]
  \operation x27, x28, [\base, #128]
  .endm
fuselab_call:
  stp x29, x30, [sp, #-16]!
  sub sp, sp, #144
  fuselab_kept stp, sp
  sub sp, sp, #2048
  mov x13, sp
  mrs x9, fpcr
  stp x13, x9, [x1]
  ldr x9, [x0, #200]
  add x10, x0, #224
  b 2f
1:
  ldp x11, x12, [x10], #16
  stp x11, x12, [x13], #16
2:
  subs x9, x9, #16
  b.ge 1b
  fuselab_kept ldp, x2
  ldr x29, [x2, #144]
  ldp q0, q1, [x0]
  ldp q2, q3, [x0, #32]
  ldp q4, q5, [x0, #64]
  ldp q6, q7, [x0, #96]
  ldr x17, [x0, #192]
  tst w3, #1
  ldp x6, x7, [x0, #176]
  ldp x4, x5, [x0, #160]
  ldp x2, x3, [x0, #144]
  ldp x0, x1, [x0, #128]
  b.ne 3f
  blr x17
  mov x3, #0
  b 4f
3:
  blr x17
  mrs x3, s3_3_c4_c2_2  // SVCR
4:
  mov x1, sp
  and x0, x1, #-16
  sub x0, x0, #160
  mov sp, x0
  fuselab_kept stp, sp
  str x29, [sp, #144]
  mrs x2, fpcr
  cbz x3, 5f
  .inst 0xd503467f  // smstop
5:
  bl fuselab_returned
  add sp, sp, #160 + 2048
  fuselab_kept ldp, sp
  add sp, sp, #144
  ldp x29, x30, [sp], #16
  ret
  .size fuselab_call, . - fuselab_call
  .popsection
)");
#elif defined(__arm__)
static_assert(offsetof(fuselab::worker::CallState, stack) == 176);
asm(R"(
  .pushsection .text
  .syntax unified
  .balign 4
  .thumb
  .global fuselab_call
  .hidden fuselab_call
  .type fuselab_call, %function
  .thumb_func
fuselab_call:
  push {r4-r12, lr}
  vpush {d8-d15}
  sub sp, sp, #2048
  mov r4, sp
  vmrs r5, fpscr
  strd r4, r5, [r1]
  ldr r3, [r0, #164]
  add r5, r0, #176
  b 2f
1:
  ldr r6, [r5, r3]
  str r6, [r4, r3]
2:
  subs r3, r3, #4
  bge 1b
  vldm r2!, {d8-d15}
  ldm r2, {r4-r11}
  vldm r0, {d0-d7}
  ldr r12, [r0, #160]
  add r0, r0, #128
  ldm r0, {r0-r3}
  blx r12
  mov r1, sp
  bic r0, r1, #7
  mov sp, r0
  push {r4-r11}
  vpush {d8-d15}
  mov r0, sp
  vmrs r2, fpscr
  mov r3, #0
  bl fuselab_returned
  add sp, sp, #96 + 2048
  vpop {d8-d15}
  pop {r4-r12, pc}
  .size fuselab_call, . - fuselab_call
  .popsection
)");
#else
void fuselab::worker::fuselab_call(const CallState* /*state*/, void* /*entry*/, const void* /*marks*/,
                                   bool /*has_sme*/) {
  abort_with_finding("cannot be called by a worker for this processor");
}
#endif
