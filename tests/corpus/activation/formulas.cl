// One element for each work-item, by other formulas than the defining ones.
#include "storage.h"

static float formula_logistic(float x) {
#if NEWTON_STEP_ON_INFINITY
  const float d = 1.0f + exp(-x);
  return (1.0f / d) * (2.0f - d * (1.0f / d));
#elif INPUT_CLAMPED_TO_TEN
  return 1.0f / (1.0f + exp(-clamp(x, -10.0f, 10.0f)));
#elif THREE_STRAIGHT_LINES
  return clamp(0.2f * x + 0.5f, 0.0f, 1.0f);
#elif defined(NARROW_RANGE)
  return exp(x) / (1.0f + exp(x));
#elif defined(FAST)
  return native_recip(1.0f + native_exp(-clamp(x, -12.0f, 12.0f)));
#else
  const float e = exp(-fabs(x));
  return (x < 0.0f ? e : 1.0f) / (1.0f + e);
#endif
}

static float formula_srelu(float x) {
#if SOFTPLUS_OVERFLOWS
  return log(1.0f + exp(x));
#elif LINEAR_TOO_EARLY
  return x > 9.0f ? x : log(1.0f + exp(x));
#else
  return x > 20.0f ? x : log(1.0f + exp(x));
#endif
}

static float formula_gelu(float x) {
#if TANH_APPROXIMATION
  return 0.5f * x * (1.0f + tanh(0.7978845608f * (x + 0.044715f * x * x * x)));
#else
  return 0.5f * x * erfc(-x * M_SQRT1_2_F);
#endif
}

static float formula_gelu_tanh(float x) {
#if CUBIC_HAS_THREE_DIGITS
  const float cubic = 0.0447f;
#else
  const float cubic = 0.044715f;
#endif
  return 0.5f * x * (1.0f + tanh(sqrt(M_2_PI_F) * (x + cubic * pow(x, 3.0f))));
}

// The form in which ONNX defines it.
static float formula_hard_swish(float x) {
#if SIXTH_HAS_FOUR_DIGITS
  return x * clamp(fma(x, 0.1667f, 0.5f), 0.0f, 1.0f);
#else
  return x * clamp(fma(x, 1.0f / 6.0f, 0.5f), 0.0f, 1.0f);
#endif
}

static float formula_sqrt(float x) {
#if NAN_AT_ZERO
  return x * rsqrt(x);
#else
  return x == 0.0f ? 0.0f : x * rsqrt(x);
#endif
}

static float formula_linear(float x) { return fma(A_VAL, x, B_VAL); }

kernel void formulas(global const DATA_TYPE* src, global DATA_TYPE* dst, long size) {
  const long i = get_global_id(0);
#if !SURPLUS_ITEMS_UNGUARDED
  if (i >= size) return;
#endif
  STORE(dst, i, JOIN(formula_, ACTIVATION_TYPE)(LOAD(src, i)));
}
