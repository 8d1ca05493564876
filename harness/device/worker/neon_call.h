#pragma once

#include <deque>

#include "harness/device/worker/device.h"
#include "harness/device/worker/neon_trampoline.h"

namespace fuselab::worker {

// A call of a function whose signature is known only at run time, with its arguments where AAPCS64 or
// AAPCS32 with hardware floats puts them.
class NeonCall {
 public:
  // A timed call leaves out the caller's frame, which takes time to fill and to compare.
  NeonCall(void* function, const std::vector<Argument>& arguments, const std::vector<Placed>& buffers,
           bool is_timed);
  NeonCall(const NeonCall&) = delete;
  NeonCall& operator=(const NeonCall&) = delete;

  void operator()() const { call_checked(state_); }

 private:
  // These give the register or the stack slot of the next argument of this size.
  std::span<std::byte> integer_place(std::size_t bytes);
  std::span<std::byte> vector_place(std::size_t bytes);
  std::span<std::byte> stack_place(std::size_t bytes);
  // Gives the address of a copy that is this call's own.
  Word place_struct(const Argument& argument, const std::vector<Placed>& buffers);

  CallState state_{};
  std::size_t next_integer_ = 0;
  // A bit for each vector register that is taken.
  std::uint32_t taken_vectors_ = 0;
  std::deque<Bytes> structs_;
};

}  // namespace fuselab::worker
