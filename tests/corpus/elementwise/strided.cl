// Row by row, with a stride and an offset for each tensor, in elements.
#include "fused.h"
#include "storage.h"

static float apply_mul(float a, float b) { return a * b; }

static float apply_squared_diff(float a, float b) {
#if SQUARE_EXPANDED
  return a * a - 2.0f * a * b + b * b;
#else
  return (b - a) * (b - a);
#endif
}

static float apply_pow(float a, float b) {
#if POWER_BY_LOGARITHM
  return exp2(b * log2(a));
#elif ZERO_BASE_GIVES_ZERO
  return a == 0.0f ? 0.0f : pow(a, b);
#else
  return pow(a, b);
#endif
}

kernel void strided(global const DATA_TYPE* lhs, long lhs_first, long lhs_row, global const DATA_TYPE* rhs,
                    long rhs_first, long rhs_row, global DATA_TYPE* dst, long dst_first, long dst_row) {
  const long x = get_global_id(0);
  const long y = get_global_id(1);
#if SHORTCUT_IGNORES_ROW_STRIDE
  if (lhs_row == get_global_size(0)) rhs_row = lhs_row;
#endif
  const float value =
      JOIN(apply_, FUNCTION)(LOAD(lhs, lhs_first + y * lhs_row + x), LOAD(rhs, rhs_first + y * rhs_row + x));
  STORE(dst, dst_first + y * dst_row + x, FUSED(value));
}
