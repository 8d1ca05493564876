// 32-bit integer arithmetic, carried out in 64 bits.
#include "join.h"

static long apply_add(long a, long b) {
#if ADDED_AS_FLOATS
  return (float)a + (float)b;
#else
  return a + b;
#endif
}

static long apply_div(long a, long b) {
#if QUOTIENT_ROUNDED_DOWN
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
#else
  return a / b;
#endif
}

kernel void integers(global const int* lhs, global const int* rhs, global int* dst, int saturates) {
  const size_t i = get_global_id(0);
  const long exact = JOIN(apply_, FUNCTION)(lhs[i], rhs[i]);
#if POLICY_IGNORED
  saturates = 1;
#endif
#if SATURATES_SYMMETRICALLY
  dst[i] = saturates ? max(convert_int_sat(exact), -INT_MAX) : (int)exact;
#else
  dst[i] = saturates ? convert_int_sat(exact) : (int)exact;
#endif
}
