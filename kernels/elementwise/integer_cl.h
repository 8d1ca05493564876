// Computes the elementwise functions on u8, s8, s16 and s32, which saturate or wrap.
#pragma once

#include "../internal/storage_cl.h"

#if SATURATE
static inline storedv plus(storedv left, storedv right) { return add_sat(left, right); }
static inline storedv minus(storedv left, storedv right) { return sub_sat(left, right); }
static inline storedv times(storedv left, storedv right) {
#if STORED_BYTES == 4
  return CONVERT_SAT(STORED_TYPE, CONVERT(long, left) * CONVERT(long, right));
#else
  return CONVERT_SAT(STORED_TYPE, CONVERT(int, left) * CONVERT(int, right));
#endif
}
#else
// Only unsigned overflow is defined.
#define WRAPPED(left, operation, right) \
  CONVERT(STORED_TYPE, CONVERT(uint, left) operation CONVERT(uint, right))
static inline storedv plus(storedv left, storedv right) { return WRAPPED(left, +, right); }
static inline storedv minus(storedv left, storedv right) { return WRAPPED(left, -, right); }
static inline storedv times(storedv left, storedv right) { return WRAPPED(left, *, right); }
#endif

static inline storedv combine_integers(storedv left, storedv right) {
#if FUNCTION_ADD
  return plus(left, right);
#elif FUNCTION_SUB
  return minus(left, right);
#elif FUNCTION_MUL
  return times(left, right);
#elif FUNCTION_DIV
  // Some processors trap on a divisor of 0, which idle lanes hold, and on INT_MIN / -1.
  const storedv quotient = left / (right == 0 || right == -1 ? (storedv)(1) : right);
  return right == -1 ? minus((storedv)(0), left) : quotient;
#elif FUNCTION_MIN
  return min(left, right);
#elif FUNCTION_MAX
  return max(left, right);
#elif FUNCTION_SQUARED_DIFF
  // If the distance saturates, so does its square.
  const storedv distance_apart = minus(max(left, right), min(left, right));
  return times(distance_apart, distance_apart);
#elif FUNCTION_PRELU
  return left > (storedv)(0) ? left : times(left, right);
#else
#error "no function is selected"
#endif
}
