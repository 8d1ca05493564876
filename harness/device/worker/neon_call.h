#pragma once

#include <array>

#include "harness/device/worker/device.h"

namespace fuselab::worker {

// Calls a function whose signature is known only at run time. AAPCS64 passes the first eight
// integers and the first eight floats in registers and the rest on the stack in order, so one
// prototype with room for all of them fits every kernel.
class NeonCall {
 public:
  NeonCall(void* function, const std::vector<Argument>& arguments, const std::vector<Placed>& buffers);

  void operator()() const;
  // The same call; aborts if it does not keep the registers that AAPCS64 makes a function keep.
  void with_register_check() const;

 private:
  static constexpr std::size_t kRegisters = 8;
  static constexpr std::size_t kStackSlots = 96;

  void* function_;
  // The registers, then the stack.
  std::array<std::uint64_t, kRegisters + kStackSlots> words_{};
  std::array<float, kRegisters> floats_{};
};

}  // namespace fuselab::worker
