// Turns 32-bit accumulators into 8-bit elements. out_min and out_max are in stored units, and lie within the
// type's range.
#pragma once

#include "storage_cl.h"

// Computes accumulator * multiplier * 2^(-31 - shift) in fixed point, bit for bit as gemmlowp rounds it: the
// product's ties go up, then the shift's ties go away from zero. A negative shift is a left shift.
static inline storedv requantize(intv accumulator, intv multiplier, intv shift, int zero_point, int out_min,
                                 int out_max) {
  // All but one multiply-add stays in 32 bits, and all that rests on `shift` alone is shared by a channel.
  // Without a right shift, a multiplier of at least 2^30 saturates the output from these limits on.
  const intv limit = shift > 0 ? (intv)(INT_MAX) : (intv)(1023);
  const intv scaled = clamp(accumulator, ~limit, limit) << clamp(1 - shift, 0, 12);
  const intv right = clamp(shift - 1, 0, 31);
  // Both roundings join in one addend: half of the last step, and half of the product's away from zero.
  const intv first_half = shift > 0 ? (intv)(1 << 30) : (intv)(0);
  const longv addend =
      ((longv)(1) << CONVERT(long, 31 + right)) + CONVERT(long, scaled < 0 ? -first_half : first_half);
  const intv steps =
      CONVERT(int, (CONVERT(long, scaled) * CONVERT(long, multiplier) + addend) >> 32) >> right;
  return CONVERT(STORED_TYPE, clamp(steps + zero_point, out_min, out_max));
}

// Loads biases, multipliers or shifts. `count` is as in load_stored.
static inline intv load_ints(const global int* address, int count) {
  if (count >= VEC_SIZE) return VLOAD(address);
  int lanes[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = lane < count ? address[lane] : 0;
  return VLOAD(lanes);
}
