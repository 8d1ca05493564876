// dst = f(lhs + rhs), for operands of one shape.
// Each thread takes the elements from begin to end, VEC_SIZE at a time.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation

extern "C" void my_elementwise(const float* lhs, const float* rhs, float* dst, int64_t begin, int64_t end) {
  int64_t at = begin;
  for (; at + VEC_SIZE <= end; at += VEC_SIZE) {
#pragma GCC unroll 8
    for (int lane = 0; lane < VEC_SIZE; lane += 4) {
      const float32x4_t sum = vaddq_f32(vld1q_f32(lhs + at + lane), vld1q_f32(rhs + at + lane));
      vst1q_f32(dst + at + lane, activate(sum));
    }
  }
  // The tail, one element at a time.
  for (; at < end; ++at) vst1q_lane_f32(dst + at, activate(vdupq_n_f32(lhs[at] + rhs[at])), 0);
}
