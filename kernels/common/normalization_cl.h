// Batch norm's statistics, in float, for the `count` channels from `channel` on. gamma and beta may be null.
#pragma once

#include "storage_cl.h"

#define STATISTICS_PARAMETERS                                                                    \
  const global DATA_TYPE *mean, const global DATA_TYPE *variance, const global DATA_TYPE *gamma, \
      const global DATA_TYPE *beta, float epsilon
#define STATISTICS_ARGUMENTS mean, variance, gamma, beta, epsilon

static inline floatv load_optional(const global DATA_TYPE* values, long channel, int count, float absent) {
  return values ? load_floats(values + channel, count) : (floatv)(absent);
}

static inline floatv normalizing_scale(STATISTICS_PARAMETERS, long channel, int count) {
  return load_optional(gamma, channel, count, 1.0f) * rsqrt(load_floats(variance + channel, count) + epsilon);
}

static inline floatv normalized(floatv x, STATISTICS_PARAMETERS, long channel, int count) {
  return fma(x - load_floats(mean + channel, count), normalizing_scale(STATISTICS_ARGUMENTS, channel, count),
             load_optional(beta, channel, count, 0.0f));
}

static inline float first_lane(floatv value) {
#if VEC_SIZE == 1
  return value;
#else
  return value.s0;
#endif
}
