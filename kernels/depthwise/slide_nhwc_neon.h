// Convolves 3x3 in NHWC. The filter stays in registers and slides along a band, so each input is read once.
//
// The Filter also says how a column of the input is multiplied:
//   Channels channels;
//   static Column arrange(layer, stored_column);
//   Sums add(layer, sums, column, y, tap_x) const;
#pragma once

#include "band_nhwc_neon.h"

struct StoredColumn {
  Stored rows[kPatchRows];
};

// Moves the filter along a band. Offsets are in bytes from the start of a row, so one serves all rows.
template <typename Filter>
class Slide {
 public:
  NEON_INLINE Slide(const Layer& layer, const Band& band, const Filter& filter, int64_t channel, int64_t x)
      : layer_(layer),
        band_(band),
        filter_(filter),
        pixel_bytes_(layer.dst_c * kElementBytes),
        input_((x * STRIDE - layer.pad_left) * pixel_bytes_ + channel * kElementBytes),
        output_(x * pixel_bytes_ + channel * kElementBytes),
        outputs_end_((x + TILE_W < layer.dst_w ? x + TILE_W : layer.dst_w) * pixel_bytes_) {}

  NEON_INLINE void run() {
    ColumnSums first;
    start(first, next_column());
    if constexpr (STRIDE == 1) {
      ColumnSums second;
      const Column column = next_column();
      add(first, column, 1);
      start(second, column);
      // The two change roles, which saves moving one to the other.
      while (step(first, second) && step(second, first)) {
      }
    } else {
      while (true) {
        add(first, next_column(), 1);
        const Column column = next_column();
        if (!finish(first, column)) break;
        start(first, column);
      }
    }
  }

 private:
  using Column = typename Filter::Column;
  using ColumnSums = Sums[TILE_H];

  NEON_INLINE Column next_column() {
    StoredColumn column;
    if (__builtin_expect(is_within(input_, layer_.src_w * pixel_bytes_), 1)) {
#pragma GCC unroll 32
      for (int row = 0; row < kPatchRows; ++row)
        column.rows[row] = load_stored(at_bytes(band_.inputs[row], input_));
    } else {
#pragma GCC unroll 32
      for (Stored& row : column.rows) row = splat_stored(static_cast<DATA_TYPE>(PADDING_OF(layer_)));
    }
    input_ += pixel_bytes_;
    return Filter::arrange(layer_, column);
  }

  NEON_INLINE void start(ColumnSums& sums, const Column& column) const {
#pragma GCC unroll 16
    for (int y = 0; y < TILE_H; ++y) sums[y] = filter_.add(layer_, filter_.channels.bias, column, y, 0);
  }

  NEON_INLINE void add(ColumnSums& sums, const Column& column, int tap_x) const {
#pragma GCC unroll 16
    for (int y = 0; y < TILE_H; ++y) sums[y] = filter_.add(layer_, sums[y], column, y, tap_x);
  }

  // Returns whether the tile has more outputs.
  NEON_INLINE bool finish(ColumnSums& sums, const Column& column) {
    add(sums, column, 2);
#pragma GCC unroll 16
    for (int y = TILE_H - 1; y >= 0; --y)
      store_sums(layer_, filter_.channels, at_bytes(band_.outputs[y], output_), sums[y]);
    output_ += pixel_bytes_;
    return output_ < outputs_end_;
  }

  NEON_INLINE bool step(ColumnSums& older, ColumnSums& newer) {
    const Column column = next_column();
    if (!finish(older, column)) return false;
    add(newer, column, 1);
    start(older, column);
    return true;
  }

  const Layer& layer_;
  const Band& band_;
  const Filter& filter_;
  int64_t pixel_bytes_;
  int64_t input_;
  int64_t output_;
  int64_t outputs_end_;
};

template <typename Filter>
NEON_INLINE void convolve_bands(const Layer& layer, uint8_t* filters, const DATA_TYPE* padding_row,
                                int64_t begin, int64_t end) {
  const auto slide = [&](const Band& band, const Filter& packed, int64_t channel, int64_t x)
                         __attribute__((always_inline)) {
                           // A copy stays in registers, where the stores cannot alias it.
                           const Filter filter = packed;
                           Slide<Filter>(layer, band, filter, channel, x).run();
                         };
  for_each_tile<Filter>(layer, filters, padding_row, begin, end, slide);
}
