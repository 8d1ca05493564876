// This arithmetic on registers of u8, s8, s16 and s32 saturates or wraps, as SATURATE says.
#pragma once

#include "storage_neon.h"

#if SATURATE

NEON_INLINE uint8x16_t sum(uint8x16_t left, uint8x16_t right) { return vqaddq_u8(left, right); }
NEON_INLINE int8x16_t sum(int8x16_t left, int8x16_t right) { return vqaddq_s8(left, right); }
NEON_INLINE int16x8_t sum(int16x8_t left, int16x8_t right) { return vqaddq_s16(left, right); }
NEON_INLINE int32x4_t sum(int32x4_t left, int32x4_t right) { return vqaddq_s32(left, right); }

NEON_INLINE uint8x16_t difference(uint8x16_t left, uint8x16_t right) { return vqsubq_u8(left, right); }
NEON_INLINE int8x16_t difference(int8x16_t left, int8x16_t right) { return vqsubq_s8(left, right); }
NEON_INLINE int16x8_t difference(int16x8_t left, int16x8_t right) { return vqsubq_s16(left, right); }
NEON_INLINE int32x4_t difference(int32x4_t left, int32x4_t right) { return vqsubq_s32(left, right); }

NEON_INLINE int32x4_t narrowed(int64x2_t low, int64x2_t high) {
  return vqmovn_high_s64(vqmovn_s64(low), high);
}

NEON_INLINE uint8x16_t product(uint8x16_t left, uint8x16_t right) {
  return vqmovn_high_u16(vqmovn_u16(vmull_u8(vget_low_u8(left), vget_low_u8(right))),
                         vmull_high_u8(left, right));
}
NEON_INLINE int8x16_t product(int8x16_t left, int8x16_t right) {
  return vqmovn_high_s16(vqmovn_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right))),
                         vmull_high_s8(left, right));
}
NEON_INLINE int16x8_t product(int16x8_t left, int16x8_t right) {
  return vqmovn_high_s32(vqmovn_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right))),
                         vmull_high_s16(left, right));
}
NEON_INLINE int32x4_t product(int32x4_t left, int32x4_t right) {
  return narrowed(vmull_s32(vget_low_s32(left), vget_low_s32(right)), vmull_high_s32(left, right));
}

#else

// Only unsigned overflow is defined.
NEON_INLINE uint8x16_t as_unsigned(uint8x16_t value) { return value; }
NEON_INLINE uint8x16_t as_unsigned(int8x16_t value) { return vreinterpretq_u8_s8(value); }
NEON_INLINE uint16x8_t as_unsigned(int16x8_t value) { return vreinterpretq_u16_s16(value); }
NEON_INLINE uint32x4_t as_unsigned(int32x4_t value) { return vreinterpretq_u32_s32(value); }

template <typename Vector>
NEON_INLINE Vector sum(Vector left, Vector right) {
  return bits_as<Vector>(as_unsigned(left) + as_unsigned(right));
}
template <typename Vector>
NEON_INLINE Vector difference(Vector left, Vector right) {
  return bits_as<Vector>(as_unsigned(left) - as_unsigned(right));
}
template <typename Vector>
NEON_INLINE Vector product(Vector left, Vector right) {
  return bits_as<Vector>(as_unsigned(left) * as_unsigned(right));
}

NEON_INLINE int32x4_t narrowed(int64x2_t low, int64x2_t high) { return vmovn_high_s64(vmovn_s64(low), high); }

#endif

// NEON has no integer division. In double, no quotient of 32-bit integers rounds across a whole number.
NEON_INLINE int64x2_t wide_quotient(int32x2_t left, int32x2_t right) {
  return vcvtq_s64_f64(vdivq_f64(vcvtq_f64_s64(vmovl_s32(left)), vcvtq_f64_s64(vmovl_s32(right))));
}

NEON_INLINE int32x4_t quotient(int32x4_t left, int32x4_t right) {
  return narrowed(wide_quotient(vget_low_s32(left), vget_low_s32(right)),
                  wide_quotient(vget_high_s32(left), vget_high_s32(right)));
}
