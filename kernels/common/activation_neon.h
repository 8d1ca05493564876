// activate(x) applies the activation that ACTIVATION_TYPE, A_VAL and B_VAL select, to a float32x4_t or,
// with the fp16 feature, to a float16x8_t.
#pragma once

#include "math_neon.h"

enum class Activation : uint8_t {
  // Plain arithmetic, which halves can do natively.
  identity,
  relu,
  brelu,
  lu_brelu,
  lrelu,
  abs,
  square,
  sqrt,
  linear,
  hard_swish,
  hard_sigmoid,
  // Built on the exponential, in float.
  logistic,
  tanh,
  srelu,
  elu,
  swish,
  gelu,
  gelu_tanh,
};

constexpr Activation kActivation = Activation::ACTIVATION_TYPE;
constexpr bool kActivationIsArithmetic = kActivation < Activation::logistic;
constexpr float kActivationA = A_VAL;
constexpr float kActivationB = B_VAL;

template <typename Vector>
NEON_INLINE Vector arithmetic_activation(Vector x) {
  switch (kActivation) {
    case Activation::relu:
      return maximum(x, splat_like(x, 0.0F));
    case Activation::brelu:
      return clamped(x, 0.0F, kActivationA);
    case Activation::lu_brelu:
      return clamped(x, kActivationB, kActivationA);
    case Activation::lrelu:
      return where_positive(x, x, x * splat_like(x, kActivationA));
    case Activation::abs:
      return absolute(x);
    case Activation::square:
      return x * x;
    case Activation::sqrt:
      return square_root(x);
    case Activation::linear:
      return multiply_add(splat_like(x, kActivationB), x, splat_like(x, kActivationA));
    case Activation::hard_sigmoid:
      return clamped(multiply_add(splat_like(x, kActivationB), x, splat_like(x, kActivationA)), 0.0F, 1.0F);
    case Activation::hard_swish: {
      const Vector open = maximum(x, splat_like(x, -3.0F));
      return open * (minimum(open + splat_like(x, 3.0F), splat_like(x, 6.0F)) * splat_like(x, 1.0F / 6));
    }
    default:
      return x;
  }
}

// x * gate, but 0 where the gate is shut, even for an infinite x.
NEON_INLINE float32x4_t gated(float32x4_t x, float32x4_t gate) {
  return vreinterpretq_f32_u32(vbicq_u32(vreinterpretq_u32_f32(vmulq_f32(x, gate)), vceqzq_f32(gate)));
}

// A template, so that only the selected activation is compiled.
template <Activation kType = kActivation>
NEON_INLINE float32x4_t activate(float32x4_t x) {
  if constexpr (kType == Activation::logistic) {
    return logistic(x);
  } else if constexpr (kType == Activation::tanh) {
    return tanh_of_half(x * kActivationB * 2.0F) * kActivationA;
  } else if constexpr (kType == Activation::srelu) {
    // ln(1 + e^x) as written overflows.
    return vmaxq_f32(x, vdupq_n_f32(0.0F)) + log_one_plus(exponential(vnegq_f32(vabsq_f32(x))));
  } else if constexpr (kType == Activation::elu) {
    // The lanes that are kept lie in the range of exp_minus_one.
    return where_positive(x, x, exp_minus_one(vmaxq_f32(x, vdupq_n_f32(kExpUnderflow))) * kActivationA);
  } else if constexpr (kType == Activation::swish) {
    return gated(x, logistic(x * kActivationA));
  } else if constexpr (kType == Activation::gelu) {
    return gated(x, normal_distribution(x));
  } else if constexpr (kType == Activation::gelu_tanh) {
    return gated(x, logistic(x * polynomial(x * x, 1.59576912F, 0.0713548163F)));
  } else {
    return arithmetic_activation(x);
  }
}

#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
NEON_INLINE float16x8_t activate(float16x8_t x) {
  if (kActivationIsArithmetic) return arithmetic_activation(x);
  return narrow_to_halves(activate(widen_low(x)), activate(widen_high(x)));
}
#endif
