// dst = f(src). Each thread takes the elements from begin to end, VEC_SIZE at a time.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation

extern "C" void my_activation(const float* src, float* dst, int64_t begin, int64_t end) {
  int64_t at = begin;
  for (; at + VEC_SIZE <= end; at += VEC_SIZE) {
#pragma GCC unroll 8
    for (int lane = 0; lane < VEC_SIZE; lane += 4) {
      vst1q_f32(dst + at + lane, activate(vld1q_f32(src + at + lane)));
    }
  }
  // The tail, one element at a time.
  for (; at < end; ++at) vst1q_lane_f32(dst + at, activate(vld1q_dup_f32(src + at)), 0);
}
