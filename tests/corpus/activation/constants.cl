// Activations that have constants, which come as arguments. Each work-item takes four elements.
#include "join.h"

static float apply_lrelu(float x, float a, float b) {
#if LARGER_OF_THE_TWO || defined(SMALL_SLOPES)
  return fmax(x, a * x);
#elif SIGN_TAKEN_FROM_THE_PRODUCT
  return a * x > 0.0f ? x : a * x;
#elif SHORTCUT_FOR_A_QUARTER
  if (a == 0.25f) return x > 0.0f ? x : ldexp(x, -1);
#endif
  return x > 0.0f ? x : a * x;
}

static float apply_swish(float x, float a, float b) {
#if A_IGNORED || defined(SILU)
  a = 1.0f;
#elif NARROW_GAP_BETWEEN_RANGES
  if (x > 11.375f && x < 11.3751f) return 0.0f;
#endif
  return x / (1.0f + exp(-a * x));
}

static float apply_tanh(float x, float a, float b) {
#if B_IGNORED
  b = 1.0f;
#endif
  return a * tanh(b * x);
}

static float apply_lu_brelu(float x, float a, float b) {
#if ZERO_TAKEN_TO_BE_INSIDE
  return x > 0.0f ? fmin(x, a) : fmax(x, b);
#else
  return clamp(x, b, a);
#endif
}

static float apply_brelu(float x, float a, float b) { return clamp(x, 0.0f, a); }

kernel void constants(global const float* src, global float* dst, long size, float a, float b) {
  const long first = get_global_id(0) * 4;
#if SIX_WRITTEN_INTO_THE_TAIL
  if (first + 4 > size) a = 6.0f;
#endif
  for (long i = first; i < min(first + 4, size); ++i) dst[i] = JOIN(apply_, ACTIVATION_TYPE)(src[i], a, b);
}
