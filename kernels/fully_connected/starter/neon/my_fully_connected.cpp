// dst = f(src * transposed weights + bias). The weights are [outputs][inputs].
// Each thread takes the elements of dst from begin to end, and sums VEC_SIZE inputs at a time.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation

extern "C" void my_fully_connected(const float* src, const float* weights, const float* bias, float* dst,
                                   int64_t inputs, int64_t outputs, int64_t begin, int64_t end) {
  for (int64_t at = begin; at < end; ++at) {
    const float* values = src + at / outputs * inputs;
    const float* factors = weights + at % outputs * inputs;

    // Separate sums, so that one multiply-add need not wait for the last.
    float32x4_t sums[VEC_SIZE / 4] = {};
    int64_t input = 0;
    for (; input + VEC_SIZE <= inputs; input += VEC_SIZE) {
#pragma GCC unroll 8
      for (int lane = 0; lane < VEC_SIZE; lane += 4) {
        sums[lane / 4] =
            vfmaq_f32(sums[lane / 4], vld1q_f32(values + input + lane), vld1q_f32(factors + input + lane));
      }
    }
    float total = bias != nullptr ? bias[at % outputs] : 0.0F;
#pragma GCC unroll 8
    for (const float32x4_t sum : sums) total += vaddvq_f32(sum);
    // The tail, one input at a time.
    for (; input < inputs; ++input) total += values[input] * factors[input];
    vst1q_lane_f32(dst + at, activate(vdupq_n_f32(total)), 0);
  }
}
