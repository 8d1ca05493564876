#pragma once

#include "reference/tensor/dtype.h"

namespace fuselab {

// What an output holds before a launch, as four bytes that repeat. Floats get a NaN that no
// arithmetic makes, so that an unwritten element can be told from a computed NaN.
constexpr std::uint32_t poison_word(DType type, unsigned pattern) {
  if (is_float(type)) return 0x7fd57fd5U;
  return pattern % 2 == 0 ? 0xa5a5a5a5U : 0x5a5a5a5aU;
}

// Guard bytes that are NaN in both float types; `salt`, below 64, tells buffers apart.
constexpr std::uint16_t guard_nan(std::size_t salt) { return 0xff81 + salt; }

// Arithmetic passes a NaN's low bits on.
inline bool came_from_guard(const std::byte* data, std::int64_t index, DType type) {
  if (!is_float(type)) return false;
  const auto low = load_raw<std::uint16_t>(data + index * traits(type).bytes, 0);
  return std::isnan(load_element(data, index, type)) && low >= guard_nan(0) && low < guard_nan(64);
}

inline bool is_poison(const std::byte* data, std::int64_t index, DType type, unsigned pattern) {
  const std::uint32_t word = poison_word(type, pattern);
  return std::memcmp(data + index * traits(type).bytes, &word, traits(type).bytes) == 0;
}

}  // namespace fuselab
