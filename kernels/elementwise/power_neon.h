// Computes base^exponent for four floats, as e^(exponent * ln |base|).
#pragma once

#include "math_neon.h"

// Computes ln x for x >= 0, subnormals and infinity included.
NEON_INLINE float32x4_t logarithm(float32x4_t x) {
  const float32x4_t infinity = vdupq_n_f32(__builtin_inff());
  const uint32x4_t subnormal = vcltq_f32(x, vdupq_n_f32(0x1p-126F));
  const int32x4_t bits = vreinterpretq_s32_f32(vbslq_f32(subnormal, x * 0x1p23F, x));
  // x = mantissa * 2^octave, with the mantissa between sqrt(1/2) and sqrt(2).
  const int32x4_t octave = vshrq_n_s32(bits - vreinterpretq_s32_f32(vdupq_n_f32(0.707106781F)), 23);
  const float32x4_t mantissa = vreinterpretq_f32_s32(bits - vshlq_n_s32(octave, 23));
  const int32x4_t true_octave = vmlaq_n_s32(octave, vreinterpretq_s32_u32(subnormal), 23);
  const float32x4_t result = vfmaq_n_f32(log_one_plus(mantissa - 1.0F), vcvtq_f32_s32(true_octave), kLn2);
  return vbslq_f32(vceqzq_f32(x), -infinity, vbslq_f32(vcltq_f32(x, infinity), result, x));
}

NEON_INLINE float32x4_t power(float32x4_t base, float32x4_t exponent) {
  const float32x4_t half_exponent = exponent * 0.5F;
  const float32x4_t log_base = logarithm(vabsq_f32(base));
  // x^0 and 1^y are 1 even where the other factor is infinite.
  const uint32x4_t is_one = vorrq_u32(vceqzq_f32(exponent), vceqzq_f32(log_base));
  const float32x4_t log_root = vbslq_f32(is_one, vdupq_n_f32(0.0F), half_exponent * log_base);
  // Squaring the root reaches the largest floats and the subnormals, which exponential() does not.
  const float32x4_t root = exponential(vminq_f32(log_root, vdupq_n_f32(88.0F)));
  const float32x4_t magnitude = root * root;
  const uint32x4_t whole = vceqq_f32(vrndq_f32(exponent), exponent);
  const uint32x4_t even = vceqq_f32(vrndq_f32(half_exponent), half_exponent);
  const float32x4_t of_negative =
      vbslq_f32(even, magnitude, vbslq_f32(whole, -magnitude, vdupq_n_f32(__builtin_nanf(""))));
  return vbslq_f32(vcltzq_f32(base), of_negative, magnitude);
}
