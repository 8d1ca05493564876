// Adds bf16, which is held as uint16_t, to the loads and stores of storage_neon.h. It needs only Armv8.0.
#pragma once

#include "storage_neon.h"

NEON_INLINE float32x4_t bf16_to_floats(uint16x4_t bits) {
  return vreinterpretq_f32_u32(vshll_n_u16(bits, 16));
}

// Rounds to nearest, ties to even.
NEON_INLINE uint16x4_t floats_to_bf16(float32x4_t value) {
  const uint32x4_t bits = vreinterpretq_u32_f32(value);
  const uint32x4_t is_odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
  const uint32x4_t rounded = vaddq_u32(vaddq_u32(bits, is_odd), vdupq_n_u32(0x7fff));
  // Rounding could carry a NaN out of its range.
  return vshrn_n_u32(vbslq_u32(vceqq_f32(value, value), rounded, vdupq_n_u32(0x7fc00000)), 16);
}

NEON_INLINE float32x4_t load_floats(const uint16_t* address, int64_t count = 4) {
  return bf16_to_floats(count >= 4 ? load_as<uint16x4_t>(address)
                                   : vget_low_u16(load_vector(address, count)));
}
NEON_INLINE void store_floats(uint16_t* address, float32x4_t value, int64_t count = 4) {
  store_vector(address, floats_to_bf16(value), count);
}

NEON_INLINE float32x4_t widen_low(uint16x8_t bits) { return bf16_to_floats(vget_low_u16(bits)); }
NEON_INLINE float32x4_t widen_high(uint16x8_t bits) {
  return vreinterpretq_f32_u32(vshll_high_n_u16(bits, 16));
}

// Eight floats as a register of f16 or of bf16.
template <typename Element>
NEON_INLINE auto narrow_to(float32x4_t low, float32x4_t high) {
  if constexpr (__is_same(Element, uint16_t)) {
    return vcombine_u16(floats_to_bf16(low), floats_to_bf16(high));
  } else {
    return narrow_to_halves(low, high);
  }
}

// One element as a `Value`. A plain conversion would take a bf16 for an integer.
template <typename Value, typename Element>
NEON_INLINE Value value_as(Element element) {
  if constexpr (__is_same(Element, uint16_t) && !__is_same(Value, uint16_t)) {
    return bits_as<float>(uint32_t{element} << 16);
  } else {
    return element;
  }
}
