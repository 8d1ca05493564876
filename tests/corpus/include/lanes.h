// Helpers on four NEON floats, for C and C++.
#pragma once

#include <arm_neon.h>
#include <string.h>

// Loads min(count, 4) floats; the other lanes are 0.
static inline float32x4_t load_lanes(const float* from, long count) {
  if (count >= 4) return vld1q_f32(from);
  float lanes[4] = {0};
  memcpy(lanes, from, count * sizeof(float));
  return vld1q_f32(lanes);
}

static inline void store_lanes(float* to, float32x4_t values, long count) {
  if (count >= 4) {
    vst1q_f32(to, values);
  } else {
    memcpy(to, &values, count * sizeof(float));
  }
}

static inline float32x4_t clamp_lanes(float32x4_t x, float low, float high) {
  return vminq_f32(vmaxq_f32(x, vdupq_n_f32(low)), vdupq_n_f32(high));
}
