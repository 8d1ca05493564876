// Turns 32-bit accumulators into 8-bit elements. out_min and out_max are in stored units, and lie within the
// type's range.
#pragma once

#include "storage_cl.h"

// Computes accumulator * multiplier * 2^(-31 - shift) in fixed point, bit for bit as gemmlowp rounds it: the
// product's ties go up, then the shift's ties go away from zero. A negative shift is a left shift.
static inline storedv requantize(intv accumulator, intv multiplier, intv shift, int zero_point, int out_min,
                                 int out_max) {
  // Shifting the product less, instead of the accumulator left, cannot overflow.
  const longv product_shift = CONVERT(long, 31 + clamp(shift, -30, 0));
  const longv product = CONVERT(long, accumulator) * CONVERT(long, multiplier);
  const longv high = (product + ((longv)(1) << (product_shift - 1))) >> product_shift;
  const longv right = CONVERT(long, clamp(shift, 0, 62));
  const longv half_step = ((longv)(1) << right) >> 1;
  const longv rounded = (high + max(half_step + (high >> 63), (longv)(0))) >> right;
  return CONVERT(STORED_TYPE, clamp(rounded + (long)zero_point, (long)out_min, (long)out_max));
}

// Loads biases, multipliers or shifts. `count` is as in load_stored.
static inline intv load_ints(const global int* address, int count) {
  if (count >= VEC_SIZE) return VLOAD(address);
  int lanes[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = lane < count ? address[lane] : 0;
  return VLOAD(lanes);
}
