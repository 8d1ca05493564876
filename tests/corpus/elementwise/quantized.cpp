// An int8 addition in float, with the scales folded into one factor for each operand.
#include <arm_neon.h>

#include <algorithm>
#include <cmath>
#include <cstring>

static float32x4_t centred(const int8_t* from, long count, int zero_point) {
  int8x8_t bytes = vdup_n_s8(0);
  std::memcpy(&bytes, from, count);
  return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vsubl_s8(bytes, vdup_n_s8(zero_point)))));
}

extern "C" void quantized(const int8_t* lhs, float lhs_factor, int lhs_zero, const int8_t* rhs,
                          float rhs_factor, int rhs_zero, int8_t* dst, int dst_zero, int low, int high,
                          long size) {
#if FACTORS_HAVE_11_BITS
  lhs_factor = std::round(lhs_factor * 2048) / 2048;
  rhs_factor = std::round(rhs_factor * 2048) / 2048;
#elif EQUAL_SCALES_TAKEN_FOR_EQUAL_ZERO_POINTS
  if (lhs_factor == rhs_factor) rhs_zero = lhs_zero;
#elif RELU_LEFT_TO_SATURATION
  low = INT8_MIN;
#endif
  for (long i = 0; i < size; i += 4) {
    const long count = std::min(size - i, 4L);
    const float32x4_t sum = vfmaq_n_f32(vmulq_n_f32(centred(lhs + i, count, lhs_zero), lhs_factor),
                                        centred(rhs + i, count, rhs_zero), rhs_factor);
#if TRUNCATED
    const int32x4_t steps = vcvtq_s32_f32(sum);
#else
    const int32x4_t steps = vcvtnq_s32_f32(sum);
#endif
    const int32x4_t q = vqaddq_s32(steps, vdupq_n_s32(dst_zero));
    for (long lane = 0; lane < count; ++lane) dst[i + lane] = std::clamp<int>(q[lane], low, high);
  }
}
