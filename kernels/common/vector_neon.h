// One name for each operation on float vectors, so that a template serves float and half.
#pragma once

#include <arm_neon.h>

#ifdef __arm__
#include "armv7_neon.h"
#endif

// Many variants share a translation unit, where the inliner's growth limit would leave calls in hot loops.
#define NEON_INLINE [[gnu::always_inline]] inline

// `value` in every lane of a vector of the same type as `like`.
NEON_INLINE float32x4_t splat_like(float32x4_t /*like*/, float value) { return vdupq_n_f32(value); }
NEON_INLINE float32x4_t minimum(float32x4_t left, float32x4_t right) { return vminq_f32(left, right); }
NEON_INLINE float32x4_t maximum(float32x4_t left, float32x4_t right) { return vmaxq_f32(left, right); }
NEON_INLINE float32x4_t absolute(float32x4_t x) { return vabsq_f32(x); }
NEON_INLINE float32x4_t square_root(float32x4_t x) { return vsqrtq_f32(x); }
// sum + left * right, rounded once.
NEON_INLINE float32x4_t multiply_add(float32x4_t sum, float32x4_t left, float32x4_t right) {
  return vfmaq_f32(sum, left, right);
}
NEON_INLINE float32x4_t where_positive(float32x4_t x, float32x4_t then, float32x4_t otherwise) {
  return vbslq_f32(vcgtzq_f32(x), then, otherwise);
}

// Conversions between half and float are part of Armv8.0.
NEON_INLINE float32x4_t widen_low(float16x8_t x) { return vcvt_f32_f16(vget_low_f16(x)); }
NEON_INLINE float32x4_t widen_high(float16x8_t x) { return vcvt_high_f32_f16(x); }
NEON_INLINE float16x8_t narrow_to_halves(float32x4_t low, float32x4_t high) {
  return vcvt_high_f16_f32(vcvt_f16_f32(low), high);
}

#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
NEON_INLINE float16x8_t splat_like(float16x8_t /*like*/, float value) {
  return vdupq_n_f16(static_cast<float16_t>(value));
}
NEON_INLINE float16x8_t minimum(float16x8_t left, float16x8_t right) { return vminq_f16(left, right); }
NEON_INLINE float16x8_t maximum(float16x8_t left, float16x8_t right) { return vmaxq_f16(left, right); }
NEON_INLINE float16x8_t absolute(float16x8_t x) { return vabsq_f16(x); }
NEON_INLINE float16x8_t square_root(float16x8_t x) { return vsqrtq_f16(x); }
NEON_INLINE float16x8_t multiply_add(float16x8_t sum, float16x8_t left, float16x8_t right) {
  return vfmaq_f16(sum, left, right);
}
NEON_INLINE float16x8_t where_positive(float16x8_t x, float16x8_t then, float16x8_t otherwise) {
  return vbslq_f16(vcgtzq_f16(x), then, otherwise);
}
#endif

template <typename Vector>
NEON_INLINE Vector clamped(Vector x, float low, float high) {
  return minimum(maximum(x, splat_like(x, low)), splat_like(x, high));
}
