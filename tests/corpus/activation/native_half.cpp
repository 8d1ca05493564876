// Logistic, softplus and tanh in half arithmetic, with libm's functions rounded to half.
#include <arm_neon.h>

#include <cmath>
#include <cstring>

#include "join.h"

template <float (*Function)(float)>
static float16x8_t each_lane(float16x8_t x) {
  for (int lane = 0; lane < 8; ++lane) x[lane] = Function(x[lane]);
  return x;
}

inline float16x8_t half_logistic(float16x8_t x) {
  const float16x8_t one = vdupq_n_f16(1);
  const float16x8_t e = each_lane<expf>(vnegq_f16(vabsq_f16(x)));
  return vdivq_f16(vbslq_f16(vcltzq_f16(x), e, one), vaddq_f16(one, e));
}

inline float16x8_t half_srelu(float16x8_t x) {
#if CUT_OFF_MEANT_FOR_FLOAT
  const float16x8_t cut_off = vdupq_n_f16(12);
#else
  const float16x8_t cut_off = vdupq_n_f16(8);
#endif
  return vbslq_f16(vcgtq_f16(x, cut_off), x, each_lane<log1pf>(each_lane<expf>(x)));
}

inline float16x8_t half_tanh(float16x8_t x) {
#if EXPONENTIAL_OVERFLOWS
  const float16x8_t size = vabsq_f16(x);
#else
  const float16x8_t size = vminq_f16(vabsq_f16(x), vdupq_n_f16(5));
#endif
#if CANCELS_NEAR_ZERO
  const float16x8_t m = vsubq_f16(each_lane<expf>(vaddq_f16(size, size)), vdupq_n_f16(1));
#else
  const float16x8_t m = each_lane<expm1f>(vaddq_f16(size, size));
#endif
  return vbslq_f16(vdupq_n_u16(0x8000), x, vdivq_f16(m, vaddq_f16(m, vdupq_n_f16(2))));
}

extern "C" void native_half(const float16_t* src, float16_t* dst, long size) {
  const auto function = JOIN(half_, ACTIVATION_TYPE);
  for (; size >= 8; size -= 8, src += 8, dst += 8) vst1q_f16(dst, function(vld1q_f16(src)));
  float16x8_t rest = vdupq_n_f16(0);
  std::memcpy(&rest, src, size * sizeof(float16_t));
  rest = function(rest);
#if TAIL_STORES_FOUR_FOR_TWO
  if (size == 2) size = 4;
#endif
  std::memcpy(dst, &rest, size * sizeof(float16_t));
}
