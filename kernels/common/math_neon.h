// Exponentials and logarithms of four floats. The coefficients are minimax fits on the ranges stated.
#pragma once

#include "vector_neon.h"

// Coefficients run from the constant term upward.
template <typename Vector, typename... Higher>
NEON_INLINE Vector polynomial(Vector x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat_like(x, constant);
  } else {
    return multiply_add(splat_like(x, constant), polynomial(x, higher...), x);
  }
}

constexpr float kLn2 = 0.693147182F;
// The argument at which ReducedExponent::power reaches 0.
constexpr float kExpUnderflow = -88.0F;

// e^x = power * e^rest, where power is 2^n and |rest| < 0.35.
struct ReducedExponent {
  float32x4_t power;
  float32x4_t rest;
};

// For x from kExpUnderflow to 88.
NEON_INLINE ReducedExponent reduce_exponent(float32x4_t x) {
  // Adding this rounds to a whole number n, and leaves n plus the exponent bias in the low bits.
  const float32x4_t rounder = vdupq_n_f32(0x1.8p23F + 127);
  const float32x4_t biased = vfmaq_f32(rounder, x, vdupq_n_f32(1.44269502F));
  // kLn2 is within 2e-9 of ln 2, so that one fused step is enough.
  return {vreinterpretq_f32_s32(vshlq_n_s32(vreinterpretq_s32_f32(biased), 23)),
          vfmsq_f32(x, vsubq_f32(biased, rounder), vdupq_n_f32(kLn2))};
}

// e^x for x up to 88. Results below the least normal float may be 0.
NEON_INLINE float32x4_t exponential(float32x4_t x) {
  const ReducedExponent reduced = reduce_exponent(vmaxq_f32(x, vdupq_n_f32(kExpUnderflow)));
  return vmulq_f32(reduced.power, polynomial(reduced.rest, 1.0F, 0.999999702F, 0.499991387F, 0.166676491F,
                                             0.041899547F, 0.00829010829F));
}

#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
// The same for eight halves, and x up to 10.
NEON_INLINE float16x8_t exponential(float16x8_t x) {
  x = maximum(x, splat_like(x, -10.25F));
  const float16x8_t rounder = splat_like(x, 0x1.8p10F + 15);
  const float16x8_t biased = multiply_add(rounder, x, splat_like(x, 1.44269502F));
  const float16x8_t power = vreinterpretq_f16_s16(vshlq_n_s16(vreinterpretq_s16_f16(biased), 10));
  // No half is near enough to ln 2, so it is taken off in two parts.
  constexpr float kLn2High = 0x1.63p-1F;
  const float16x8_t n = biased - rounder;
  const float16x8_t rest =
      vfmsq_f16(vfmsq_f16(x, n, splat_like(x, kLn2High)), n, splat_like(x, kLn2 - kLn2High));
  return multiply_add(power, power, rest * polynomial(rest, 1.0F, 0.5044F, 0.1676F));
}
#endif

// e^x - 1 for x from kExpUnderflow to 88, accurate relative to its value near 0.
NEON_INLINE float32x4_t exp_minus_one(float32x4_t x) {
  const ReducedExponent reduced = reduce_exponent(x);
  const float32x4_t rest = reduced.rest;
  const float32x4_t curve =
      polynomial(rest, 0.49999997F, 0.16666542F, 0.0416672081F, 0.00836674683F, 0.00138825318F);
  const float32x4_t growth = vfmaq_f32(rest, vmulq_f32(rest, rest), curve);
  return vfmaq_f32(vsubq_f32(reduced.power, vdupq_n_f32(1.0F)), reduced.power, growth);
}

// ln(1 + x) for x from -0.5 to 1, as 2 atanh(x / (2 + x)).
NEON_INLINE float32x4_t log_one_plus(float32x4_t x) {
  const float32x4_t ratio = vdivq_f32(x, vaddq_f32(x, vdupq_n_f32(2.0F)));
  return vmulq_f32(ratio, polynomial(vmulq_f32(ratio, ratio), 2.0F, 0.666664064F, 0.400220454F, 0.279928923F,
                                     0.280577123F));
}

// e^x / (e^x + 1), which rounds to 1 beyond 20.
NEON_INLINE float32x4_t logistic(float32x4_t x) {
  const float32x4_t numerator = exponential(vminq_f32(x, vdupq_n_f32(20.0F)));
  return vdivq_f32(numerator, vaddq_f32(numerator, vdupq_n_f32(1.0F)));
}

// tanh(x / 2) = (e^x - 1) / (e^x + 1), which rounds to 1 or -1 beyond 20.
NEON_INLINE float32x4_t tanh_of_half(float32x4_t x) {
  const float32x4_t numerator = exp_minus_one(clamped(x, -20.0F, 20.0F));
  return vdivq_f32(numerator, vaddq_f32(numerator, vdupq_n_f32(2.0F)));
}

// (1 + erf(x / sqrt 2)) / 2, as the logistic of a fit to its logit on |x| < 6.5. The fit keeps growing
// beyond that, so the tails are 0 and 1.
NEON_INLINE float32x4_t normal_distribution(float32x4_t x) {
  return logistic(
      vmulq_f32(x, polynomial(vmulq_f32(x, x), 1.59576929F, 0.072668694F, -6.78219512e-05F, -0.000109563771F,
                              7.74618456e-06F, -2.50519804e-07F, 3.13471871e-09F)));
}
