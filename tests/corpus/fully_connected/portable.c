// A quantized product in plain C, for AArch64 and Armv7.
#include <stddef.h>
#include <stdint.h>

#if PRODUCT_KEPT_IN_A_LONG
typedef long wide;
#else
typedef int64_t wide;
#endif

struct stage {
  const int32_t* bias;
  size_t columns;
  int32_t multiplier, shift, zero_point;
};

void fully_connected(const int8_t* src, const int8_t* weights, int8_t* dst,
#if ROWS_DECLARED_AS_LONG
                     long rows,
#else
                     int64_t rows,
#endif
                     size_t terms, int src_zero_point, int weights_zero_point, const struct stage* stage) {
  for (int64_t row = 0; row < rows; ++row, src += terms) {
    for (size_t column = 0; column < stage->columns; ++column) {
      int32_t sum = stage->bias != NULL ? stage->bias[column] : 0;
      for (size_t term = 0; term < terms; ++term)
        sum += (src[term] - src_zero_point) * (weights[column * terms + term] - weights_zero_point);
      const wide product = (wide)sum * stage->multiplier;
      const int bits = 31 + stage->shift;
      const int64_t steps = bits > 62 ? 0 : (product + (INT64_C(1) << (bits - 1))) >> bits;
      const int64_t value = steps + stage->zero_point;
      *dst++ = (int8_t)(value < -128 ? -128 : value > 127 ? 127 : value);
    }
  }
}
