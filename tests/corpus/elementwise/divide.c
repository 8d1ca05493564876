// A division by a refined reciprocal estimate. Its last loads may pass the end, as its manifest says.
#include "lanes.h"

static float32x4_t reciprocal(float32x4_t x) {
  float32x4_t r = vrecpeq_f32(x);
#if !ONE_NEWTON_STEP
  r = vmulq_f32(r, vrecpsq_f32(x, r));
#endif
  return vmulq_f32(r, vrecpsq_f32(x, r));
}

void divide(const float* lhs, const float* rhs, float* dst, long size) {
  for (long i = 0; i < size; i += 4) {
    const float32x4_t quotient = vmulq_f32(vld1q_f32(lhs + i), reciprocal(vld1q_f32(rhs + i)));
#if STORES_WHERE_IT_MAY_ONLY_READ
    vst1q_f32(dst + i, quotient);
#else
    store_lanes(dst + i, quotient, size - i);
#endif
  }
}
