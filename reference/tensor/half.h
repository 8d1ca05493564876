#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace fuselab {

// GCC 12 has no half type that is common to x86-64 and AArch64.
inline float half_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16U;
  const std::uint32_t rest = bits & 0x7fffU;
  if (rest >= 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | (rest << 13U));
  if (rest >= 0x0400U) return std::bit_cast<float>(sign | ((rest << 13U) + 0x38000000U));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F));
}

// Rounds to nearest, ties to even.
inline std::uint16_t double_to_half(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const auto sign = static_cast<std::uint16_t>((bits >> 48U) & 0x8000U);
  const std::uint64_t rest = bits & 0x7fffffffffffffffU;
  const auto magnitude = std::bit_cast<double>(rest);
  if (rest > 0x7ff0000000000000U) return sign | 0x7e00U;
  if (magnitude >= 65520) return sign | 0x7c00U;
  // Adding 2^28 leaves whole multiples of 2^-24, the subnormal spacing, in the low bits.
  if (magnitude < 0x1p-14) return sign | (std::bit_cast<std::uint64_t>(magnitude + 0x1p28) & 0x7ffU);
  const std::uint64_t rounded = rest + 0x1ffffffffffU + ((rest >> 42U) & 1U);
  return sign | ((rounded >> 42U) - (1008U << 10U));
}

inline float bfloat_to_float(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

// Rounds once, to nearest with ties to even.
inline std::uint16_t double_to_bfloat(double value) {
  const auto single = static_cast<float>(value);
  const auto bits = std::bit_cast<std::uint32_t>(single);
  if (std::isnan(value)) return bits >> 16U | 0x40U;
  // The rounding to float may have made a tie of what was none.
  const bool tie_goes_up = single == value ? (bits & 0x10000U) != 0 : std::abs(value) > std::abs(single);
  return (bits + (tie_goes_up ? 0x8000U : 0x7fffU)) >> 16U;
}

}  // namespace fuselab
