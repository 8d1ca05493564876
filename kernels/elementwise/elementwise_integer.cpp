// Computes dst = function(lhs, rhs) for u8, s8, s16 and s32, saturating or wrapping. out_min and out_max are
// the activation.
#include "binary_neon.h"
#include "integer_neon.h"

using Integers = Register<DATA_TYPE>;

NEON_INLINE Integers smaller(Integers left, Integers right) { return left < right ? left : right; }
NEON_INLINE Integers larger(Integers left, Integers right) { return left > right ? left : right; }

NEON_INLINE Integers combine_integers(Integers left, Integers right) {
#if FUNCTION_ADD
  return sum(left, right);
#elif FUNCTION_SUB
  return difference(left, right);
#elif FUNCTION_MUL
  return product(left, right);
#elif FUNCTION_DIV
  return quotient(left, right);
#elif FUNCTION_MIN
  return smaller(left, right);
#elif FUNCTION_MAX
  return larger(left, right);
#elif FUNCTION_SQUARED_DIFF
  // If the distance saturates, so does its square.
  const Integers distance = difference(larger(left, right), smaller(left, right));
  return product(distance, distance);
#elif FUNCTION_PRELU
  return left > Integers{} ? left : product(left, right);
#else
#error "no function is selected"
#endif
}

extern "C" [[gnu::flatten]] void elementwise_integer(BINARY_PARAMETERS, int out_min, int out_max) {
  const Integers low = Integers{} + static_cast<DATA_TYPE>(out_min);
  const Integers high = Integers{} + static_cast<DATA_TYPE>(out_max);
  map_binary(BINARY_ARGUMENTS, [&](Integers left, Integers right) {
    return smaller(larger(combine_integers(left, right), low), high);
  });
}
