// Turns 32-bit accumulators into 8-bit elements. out_min and out_max are in stored units, and lie within the
// type's range.
#pragma once

#include "storage_cl.h"

typedef VECTOR(uint) uintv;

// Computes accumulator * multiplier * 2^(-31 - shift) in fixed point, bit for bit as gemmlowp rounds it: the
// product's ties go up, then the shift's ties go away from zero. A negative shift is a left shift.
static inline intv requantize_lanes(intv accumulator, intv multiplier, intv shift, int zero_point,
                                    int out_min, int out_max) {
  // All but one multiply-add stays in 32 bits, and all that rests on `shift` alone is shared by a channel.
  // Without a right shift, a multiplier of at least 2^30 saturates the output from this limit on.
  const uintv limit = shift > 0 ? (uintv)(UINT_MAX) : (uintv)(1024);
  const uintv magnitude = min(abs(accumulator), limit) << REINTERPRET(uint, clamp(1 - shift, 0, 12));
  const uintv right = REINTERPRET(uint, clamp(shift - 1, 0, 31));
  // Both roundings join in one addend: half of the last step, and half of the product's. It is 1 less for the
  // magnitude of a negative number, whose ties go down in the product.
  const intv sign = accumulator >> 31;
  const uintv low =
      (right == 0 ? (uintv)(1U << 31) : (uintv)(0)) + (shift > 0 ? (uintv)(1U << 30) : (uintv)(0));
  const VECTOR(ulong) addend = upsample((uintv)(1) << right >> 1, low + REINTERPRET(uint, sign));
  const uintv steps =
      CONVERT(uint,
              (CONVERT(ulong, magnitude) * CONVERT(ulong, REINTERPRET(uint, multiplier)) + addend) >> 32) >>
      right;
  return clamp(REINTERPRET(int, steps) * (sign | 1) + zero_point, out_min, out_max);
}

static inline storedv requantize(intv accumulator, intv multiplier, intv shift, int zero_point, int out_min,
                                 int out_max) {
  return CONVERT(STORED_TYPE, requantize_lanes(accumulator, multiplier, shift, zero_point, out_min, out_max));
}

// Loads biases, multipliers or shifts. `count` is as in load_stored.
static inline intv load_ints(const global int* address, int count) {
  if (count >= VEC_SIZE) return VLOAD(address);
  int lanes[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = lane < count ? address[lane] : 0;
  return VLOAD(lanes);
}
