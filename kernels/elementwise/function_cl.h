// The function that the manifest's FUNCTION_ macros select, on real values.
#pragma once

#include "storage_cl.h"

static inline realv combine(realv left, realv right) {
#if FUNCTION_ADD
  return left + right;
#elif FUNCTION_SUB
  return left - right;
#elif FUNCTION_MUL
  return left * right;
#elif FUNCTION_DIV
  return left / right;
#elif FUNCTION_MIN
  return fmin(left, right);
#elif FUNCTION_MAX
  return fmax(left, right);
#elif FUNCTION_SQUARED_DIFF
  return (left - right) * (left - right);
#elif FUNCTION_POW
  return pow(left, right);
#elif FUNCTION_PRELU
  return left > (realv)(0.0f) ? left : left * right;
#else
#error "no function is selected"
#endif
}
