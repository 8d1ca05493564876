#pragma once

#include "reference/tensor/dtype.h"

namespace fuselab {

// What an output holds before a launch, as four bytes that repeat. Floats get a NaN that no
// arithmetic makes, so that an unwritten element can be told from a computed NaN.
constexpr std::uint32_t poison_word(DType type, unsigned pattern) {
  if (is_float(type)) return 0x7fd57fd5U;
  return pattern % 2 == 0 ? 0xa5a5a5a5U : 0x5a5a5a5aU;
}

inline bool is_poison(const std::byte* data, std::int64_t index, DType type, unsigned pattern) {
  const std::uint32_t word = poison_word(type, pattern);
  return std::memcmp(data + index * traits(type).bytes, &word, traits(type).bytes) == 0;
}

}  // namespace fuselab
