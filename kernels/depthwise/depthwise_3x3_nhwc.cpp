// Convolves 3x3 in NHWC with one multiply-add for each tap.
#include "band_nhwc_neon.h"

struct TapFilter {
  struct Column {
    Terms rows[kPatchRows];
  };

  Terms taps[9];
  Channels channels;

  NEON_INLINE static TapFilter pack(const Layer& layer, int64_t channel) {
    TapFilter filter{{}, load_channels(layer, channel)};
    for (int tap = 0; tap < 9; ++tap)
      filter.taps[tap] = weight_terms(layer, load_stored(layer.weights + tap * layer.dst_c + channel));
    return filter;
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
      sums = add_products(sums, column.rows[y * STRIDE + tap_y], taps[tap_y * 3 + tap_x]);
    return sums;
  }
};
static_assert(sizeof(TapFilter) == (QUANTIZED != 0 ? 272 : 160), "the manifests size `filters` by this");

extern "C" void prepare_3x3_nhwc(LAYER_PARAMETERS, uint8_t* filters, DATA_TYPE* padding_row) {
  prepare_bands<TapFilter>({LAYER_ARGUMENTS}, filters, padding_row);
}

extern "C" void depthwise_3x3_nhwc(LAYER_PARAMETERS, uint8_t* filters, const DATA_TYPE* padding_row,
                                   int64_t begin, int64_t end) {
  convolve_bands<TapFilter>({LAYER_ARGUMENTS}, filters, padding_row, begin, end);
}
