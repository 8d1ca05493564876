// Convolves 3x3 in NHWC with one multiply-add for each tap.
#include "slide_nhwc_neon.h"

struct TapFilter : Taps {
  struct Column {
    Terms rows[kPatchRows];
  };

  NEON_INLINE static TapFilter pack(const Layer& layer, int64_t channel) {
    return {Taps::pack(layer, channel)};
  }

  NEON_INLINE static Column arrange(const Layer& layer, const StoredColumn& stored) {
    Column column;
#pragma GCC unroll 32
    for (int row = 0; row < kPatchRows; ++row) column.rows[row] = input_terms(layer, stored.rows[row]);
    return column;
  }

  NEON_INLINE Sums add(const Layer& /*layer*/, Sums sums, const Column& column, int y, int tap_x) const {
#pragma GCC unroll 3
    for (int tap_y = 0; tap_y < 3; ++tap_y)
      sums = add_products(sums, column.rows[y * STRIDE + tap_y], taps[tap_x][tap_y]);
    return sums;
  }
};

extern "C" void prepare_3x3_nhwc(LAYER_PARAMETERS, uint8_t* filters, DATA_TYPE* padding_row) {
  prepare_bands<TapFilter>({LAYER_ARGUMENTS}, filters, padding_row);
}

extern "C" void depthwise_3x3_nhwc(LAYER_PARAMETERS, uint8_t* filters, const DATA_TYPE* padding_row,
                                   int64_t begin, int64_t end) {
  convolve_bands<TapFilter>({LAYER_ARGUMENTS}, filters, padding_row, begin, end);
}
