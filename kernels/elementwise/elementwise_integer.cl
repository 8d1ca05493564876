// dst = function(lhs, rhs) for u8, s16 and s32, saturating or wrapping. out_min and out_max are the
// activation.
#include "binary_cl.h"

#if SATURATE
// Holds any product of two elements.
#if STORED_BYTES == 4
#define PRODUCT_TYPE long
#else
#define PRODUCT_TYPE int
#endif
#define SUM(left, right) add_sat(left, right)
#define DIFFERENCE(left, right) sub_sat(left, right)
#define PRODUCT(left, right) \
  CONVERT_SAT(STORED_TYPE, CONVERT(PRODUCT_TYPE, left) * CONVERT(PRODUCT_TYPE, right))
#else
// Only unsigned overflow is defined.
#define WRAPPED(left, operation, right) \
  CONVERT(STORED_TYPE, CONVERT(uint, left) operation CONVERT(uint, right))
#define SUM(left, right) WRAPPED(left, +, right)
#define DIFFERENCE(left, right) WRAPPED(left, -, right)
#define PRODUCT(left, right) WRAPPED(left, *, right)
#endif

static inline storedv combine_integers(storedv left, storedv right) {
#if FUNCTION_ADD
  return SUM(left, right);
#elif FUNCTION_SUB
  return DIFFERENCE(left, right);
#elif FUNCTION_MUL
  return PRODUCT(left, right);
#elif FUNCTION_DIV
  // Some processors trap on a divisor of 0, which idle lanes hold, and on INT_MIN / -1.
  const storedv quotient = left / (right == 0 || right == -1 ? (storedv)(1) : right);
  return right == -1 ? DIFFERENCE((storedv)(0), left) : quotient;
#elif FUNCTION_MIN
  return min(left, right);
#elif FUNCTION_MAX
  return max(left, right);
#elif FUNCTION_SQUARED_DIFF
  // If the distance saturates, so does its square.
  const storedv distance_apart = DIFFERENCE(max(left, right), min(left, right));
  return PRODUCT(distance_apart, distance_apart);
#elif FUNCTION_PRELU
  return left > (storedv)(0) ? left : PRODUCT(left, right);
#else
#error "no function is selected"
#endif
}

kernel void elementwise_integer(BINARY_PARAMETERS(global), int out_min, int out_max) {
  COMBINE_PIECES(clamp(combine_integers(LOADED(lhs), LOADED(rhs)), (storedv)((STORED_TYPE)out_min),
                       (storedv)((STORED_TYPE)out_max)));
}
