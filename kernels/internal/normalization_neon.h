// Loads batch norm's statistics, in float, for up to four channels from `channel` on.
#pragma once

#include "bf16_neon.h"

NEON_INLINE float32x4_t load_optional(const DATA_TYPE* values, int64_t channel, int64_t count, float absent) {
  return values != nullptr ? load_floats(values + channel, count) : vdupq_n_f32(absent);
}

// gamma and beta may be null.
struct Statistics {
  const DATA_TYPE* mean;
  const DATA_TYPE* variance;
  const DATA_TYPE* gamma;
  const DATA_TYPE* beta;
  float epsilon;

  NEON_INLINE float32x4_t scale(int64_t channel, int64_t count) const {
    const float32x4_t deviation = vsqrtq_f32(load_floats(variance + channel, count) + vdupq_n_f32(epsilon));
    return vdivq_f32(load_optional(gamma, channel, count, 1.0F), deviation);
  }

  NEON_INLINE float32x4_t normalized(float32x4_t x, float32x4_t scales, int64_t channel,
                                     int64_t count) const {
    return vfmaq_f32(load_optional(beta, channel, count, 0.0F), x - load_floats(mean + channel, count),
                     scales);
  }
};
