// Computes a transposed convolution in two steps. The first copies src as terms, with a margin of zeros
// between its rows. In the second, each tap that reaches a strip adds a matrix product to it.
#include "../internal/gemm_store_neon.h"
#include "strip.h"

namespace {

constexpr int64_t kMargin = TILE_ROWS - 1;

// Gives the index of a pixel in the copy.
constexpr int64_t staged_pixel(int64_t row, int64_t x, int64_t w) {
  return row * (w + kMargin) + kMargin + x;
}

}  // namespace

// Packs the weights as [panel][tap][padded depth][VEC_SIZE]. No step writes the margins, so they are cleared
// here.
extern "C" void prepare_transposed_conv(const DATA_TYPE* weights, Term* packed, Term* staged,
                                        int64_t out_channels, int64_t taps, int64_t c, int64_t rows,
                                        int64_t w) {
  const int64_t depth = padded_depth(c);
  for (int64_t first = 0; first < out_channels; first += VEC_SIZE) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = 0; channel < depth; ++channel) {
        for (int64_t out = first; out < first + VEC_SIZE; ++out)
          *packed++ = out < out_channels && channel < c
                          ? value_as<Term>(weights[(out * taps + tap) * c + channel])
                          : Term{0};
      }
    }
  }
  __builtin_memset(staged, 0, staged_pixel(rows, 0, w) * depth * sizeof(Term));
}

extern "C" [[gnu::flatten]] void stage_src(const DATA_TYPE* src, Term* staged, int64_t w, int64_t c,
                                           int64_t first_row, int64_t end_row) {
  for (int64_t row = first_row; row < end_row; ++row) {
    for (int64_t x = 0; x < w; ++x)
      stage_terms(staged + staged_pixel(row, x, w) * padded_depth(c), src + (row * w + x) * c, c, 0);
  }
}

extern "C" [[gnu::flatten]] void transposed_conv(const Term* staged, const Term* packed,
                                                 const DATA_TYPE* bias, DATA_TYPE* dst, GEOMETRY_PARAMETERS,
                                                 int first_strip, int end_strip) {
  const Geometry shape{GEOMETRY_ARGUMENTS};
  const int64_t depth = padded_depth(c);
  for (int64_t channel = 0; channel < out_channels; channel += VEC_SIZE) {
    const int64_t columns = out_channels - channel;
    const Term* const panel = packed + channel * kernel_h * kernel_w * depth;
    Totals biases[kTotalsPerRow] = {};
    for (int64_t index = 0; bias != nullptr && index < kTotalsPerRow; ++index)
      biases[index] = load_floats(bias + channel + 4 * index, columns - 4 * index);

    for (int place = first_strip; place < end_strip; ++place) {
      const Strip strip = strip_of(shape, place);
      if (strip.pixels == 0) continue;
      Totals totals[TILE_ROWS][kTotalsPerRow];
      UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
        UNROLLED for (int index = 0; index < kTotalsPerRow; ++index) totals[row][index] = biases[index];
      }
      for (int tap_row = 0; tap_row < kernel_h; ++tap_row) {
        const int y = source_row(shape, strip, tap_row);
        for (int tap_column = 0; y >= 0 && tap_column < kernel_w; ++tap_column) {
          const int x = source_column(shape, strip, tap_column);
          if (x >= w) continue;
          add_panel(
              totals, {staged + staged_pixel(y, x, w) * depth, depth, TILE_ROWS},
              Panel<Term>{panel + (tap_row * kernel_w + tap_column) * depth * VEC_SIZE, depth, columns, 0});
        }
      }
      store_activated(totals, dst + strip_start(shape, strip) + channel, int64_t{stride_w} * out_channels,
                      strip.pixels, columns);
    }
  }
}
