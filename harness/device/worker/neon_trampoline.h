#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// Calls a kernel as AAPCS64 or AAPCS32 says, and checks that it keeps its side of that standard.
namespace fuselab::worker {

using Word = std::uintptr_t;

// In every byte that the standard leaves unspecified. As a count, an offset or a float, it is large.
inline constexpr std::byte kJunk{0x5a};
// The room for arguments on the stack. What they leave of it stands for the caller's frame.
inline constexpr std::size_t kStackBytes = 2048;

// The assembly code knows this layout.
struct CallState {
  // q0 to q7; on Armv7, the first half is s0 to s15.
  std::array<std::byte, 128> vectors;
  // x0 to x7; on Armv7, the first four are r0 to r3.
  std::array<Word, 8> integers;
  void* function;
  // How much of `stack` is copied for the call, and how much of it holds arguments.
  Word copied_bytes;
  Word argument_bytes;
  alignas(16) std::array<Word, kStackBytes / sizeof(Word)> stack;
};

// Ends the process, with a finding, if the function breaks the calling convention. Nothing but the function
// runs in a shared library, so this adds nothing to a count of instructions.
void call_checked(const CallState& state);

}  // namespace fuselab::worker
