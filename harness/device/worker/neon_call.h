#pragma once

#include <array>
#include <deque>

#include "harness/device/worker/device.h"

namespace fuselab::worker {

// Calls a function whose signature is known only at run time. AAPCS64 passes the first eight
// integers and the first eight floats or vectors in registers and the rest on the stack in order, so one
// prototype with room for all of them fits every kernel.
class NeonCall {
 public:
  NeonCall(void* function, const std::vector<Argument>& arguments, const std::vector<Placed>& buffers);
  NeonCall(const NeonCall&) = delete;
  NeonCall& operator=(const NeonCall&) = delete;

  void operator()() const;
  // The same call; aborts if it does not keep the registers that AAPCS64 makes a function keep.
  void with_register_check() const;

 private:
  static constexpr std::size_t kRegisters = 8;
  static constexpr std::size_t kStackSlots = 96;

  // Gives the address of a copy that is this call's own.
  std::uintptr_t place_struct(const Argument& argument, const std::vector<Placed>& buffers);

  void* function_;
  // The registers, then the stack.
  std::array<std::uint64_t, kRegisters + kStackSlots> words_{};
  std::array<std::uint64_t, 2 * kRegisters> vectors_{};
  std::deque<Bytes> structs_;
};

}  // namespace fuselab::worker
