// Computes the function that the manifest's FUNCTION_ macros select, on vectors of floats or halves.
#pragma once

#include "power_neon.h"

template <typename Vector>
NEON_INLINE Vector combine(Vector left, Vector right) {
#if FUNCTION_ADD
  return left + right;
#elif FUNCTION_SUB
  return left - right;
#elif FUNCTION_MUL
  return left * right;
#elif FUNCTION_DIV
  return left / right;
#elif FUNCTION_MIN
  return minimum(left, right);
#elif FUNCTION_MAX
  return maximum(left, right);
#elif FUNCTION_SQUARED_DIFF
  return (left - right) * (left - right);
#elif FUNCTION_POW
  return power(left, right);
#elif FUNCTION_PRELU
  return where_positive(left, left, left * right);
#else
#error "no function is selected"
#endif
}
