// How generated code hands its arguments to a CPU kernel.
#pragma once

#include "harness/library/runtime/plan.h"

namespace fuselab::library {

// An entry has no prototype here. Its arguments' types make one.
template <typename... Arguments>
void invoke(void (*entry)(), Arguments... arguments) {
  reinterpret_cast<void (*)(Arguments...)>(entry)(arguments...);
}

// A narrow integer fills its register.
template <typename Integer>
auto in_register(Integer value) {
  return static_cast<std::conditional_t<sizeof value == 8, std::int64_t, std::intptr_t>>(value);
}

// A half lies in the low bits of a float's register.
inline float in_float_register(std::uint16_t half) { return std::bit_cast<float>(std::uint32_t{half}); }

// Armv7 aligns nothing to more than 8 bytes.
template <typename Lane, std::size_t kLanes>
struct alignas(std::min(sizeof(Lane) * kLanes, 2 * sizeof(void*))) NeonVector {
  std::array<Lane, kLanes> lanes;
};

template <typename Lane, std::size_t kLanes>
auto in_register(const NeonVector<Lane, kLanes>& vector) {
  using Short [[gnu::vector_size(8)]] = std::uint32_t;
  using Long [[gnu::vector_size(16)]] = std::uint32_t;
  if constexpr (sizeof vector == sizeof(Short)) {
    return std::bit_cast<Short>(vector);
  } else {
    return std::bit_cast<Long>(vector);
  }
}

}  // namespace fuselab::library
