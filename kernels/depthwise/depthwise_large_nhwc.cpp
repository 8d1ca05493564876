// Convolves 5x5 and 7x7 in NHWC. Such a filter does not fit in the registers, so each of its columns is
// loaded in turn, and serves all the rows of a band. Columns in the padding are left out.
#include "band_nhwc_neon.h"

namespace {

// `input` is the column's offset in bytes from the start of a row.
NEON_INLINE void add_column(const Layer& layer, Sums (&sums)[TILE_H], const Band& band, int64_t input,
                            const Terms (&taps)[FILTER_SIDE]) {
#pragma GCC unroll 32
  for (int row = 0; row < kPatchRows; ++row) {
    const Terms terms = input_terms(layer, load_stored(at_bytes(band.inputs[row], input)));
#pragma GCC unroll 16
    for (int y = 0; y < TILE_H; ++y) {
      if (is_within(row - y * STRIDE, FILTER_SIDE))
        sums[y] = add_products(sums[y], terms, taps[row - y * STRIDE]);
    }
  }
}

NEON_INLINE void convolve_tile(const Layer& layer, const Band& band, const Taps& filter, int64_t channel,
                               int64_t first_x) {
  const Channels channels = filter.channels;
  const int64_t pixel_bytes = layer.dst_c * kElementBytes;
  const int64_t end_x = first_x + TILE_W < layer.dst_w ? first_x + TILE_W : layer.dst_w;
  for (int64_t x = first_x; x < end_x; ++x) {
    const int64_t left = x * STRIDE - layer.pad_left;
    const int64_t first_tap = left < 0 ? -left : 0;
    const int64_t end_tap = layer.src_w - left < FILTER_SIDE ? layer.src_w - left : FILTER_SIDE;
    Sums sums[TILE_H];
#pragma GCC unroll 16
    for (Sums& row : sums) row = channels.bias;
    int64_t input = (left + first_tap) * pixel_bytes + channel * kElementBytes;
    for (int64_t tap_x = first_tap; tap_x < end_tap; ++tap_x, input += pixel_bytes)
      add_column(layer, sums, band, input, filter.taps[tap_x]);
    const int64_t output = x * pixel_bytes + channel * kElementBytes;
#pragma GCC unroll 16
    for (int y = TILE_H - 1; y >= 0; --y)
      store_sums(layer, channels, at_bytes(band.outputs[y], output), sums[y]);
  }
}

}  // namespace

extern "C" void prepare_large_nhwc(LAYER_PARAMETERS, uint8_t* filters, DATA_TYPE* padding_row) {
  prepare_bands<Taps>({LAYER_ARGUMENTS}, filters, padding_row);
}

extern "C" [[gnu::flatten]] void depthwise_large_nhwc(LAYER_PARAMETERS, uint8_t* filters,
                                                      const DATA_TYPE* padding_row, int64_t begin,
                                                      int64_t end) {
  const Layer layer{LAYER_ARGUMENTS};
  for_each_tile<Taps>(layer, filters, padding_row, begin, end,
                      [&](const Band& band, const Taps& filter, int64_t channel, int64_t x) {
                        convolve_tile(layer, band, filter, channel, x);
                      });
}
