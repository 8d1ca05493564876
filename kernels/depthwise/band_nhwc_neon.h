// Convolves 3x3 in NHWC. A band is TILE_H rows of the output. For one register of channels, the filter slides
// along TILE_W of its columns, and reads each input once; then the next channels use the same cache lines.
//
// A Filter holds that register's packed weights and says how a column of the input is multiplied:
//   Channels channels;
//   static Filter pack(layer, channel);
//   static Column arrange(layer, stored_column);
//   Sums add(layer, sums, column, y, tap_x) const;
#pragma once

#include "arithmetic_neon.h"

constexpr int kPatchRows = PATCH_EXTENT(TILE_H);
constexpr int64_t kElementBytes = sizeof(DATA_TYPE);

struct StoredColumn {
  Stored rows[kPatchRows];
};

// The last register moves back to end at the last channel, and computes a few outputs again.
NEON_INLINE int64_t register_start(const Layer& layer, int64_t channel) {
  return channel + kTermLanes <= layer.dst_c ? channel : layer.dst_c - kTermLanes;
}

// Scratch memory need not be aligned, so the manifests ask for 15 bytes more than the filters take.
template <typename Filter>
NEON_INLINE Filter* aligned_filters(uint8_t* scratch) {
  return reinterpret_cast<Filter*>(scratch + -reinterpret_cast<uintptr_t>(scratch) % alignof(Filter));
}

// Fills `filters` with one Filter for each register of channels, and `padding_row` with a row of real zeros.
template <typename Filter>
NEON_INLINE void prepare_bands(const Layer& layer, uint8_t* filters, DATA_TYPE* padding_row) {
  auto* packed = aligned_filters<Filter>(filters);
  for (int64_t channel = 0; channel < layer.dst_c; channel += kTermLanes, ++packed) {
    *packed = Filter::pack(layer, register_start(layer, channel));
  }
  for (int64_t index = 0; index < layer.src_w * layer.src_c; ++index)
    padding_row[index] = static_cast<DATA_TYPE>(PADDING_OF(layer));
}

struct Band {
  const DATA_TYPE* inputs[kPatchRows];
  // Rows below the output repeat its last row, which is stored after them.
  DATA_TYPE* outputs[TILE_H];

  NEON_INLINE Band(const Layer& layer, const DATA_TYPE* padding_row, int64_t sample, int64_t y) {
#pragma GCC unroll 32
    for (int index = 0; index < kPatchRows; ++index) {
      const int64_t row = y * STRIDE - layer.pad_top + index;
      inputs[index] = is_within(row, layer.src_h)
                          ? layer.src + (sample * layer.src_h + row) * layer.src_w * layer.src_c
                          : padding_row;
    }
#pragma GCC unroll 16
    for (int index = 0; index < TILE_H; ++index) {
      const int64_t row = y + index < layer.dst_h ? y + index : layer.dst_h - 1;
      outputs[index] = layer.dst + (sample * layer.dst_h + row) * layer.dst_w * layer.dst_c;
    }
  }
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

// `begin` and `end` count the bands of all samples.
template <typename Filter>
NEON_INLINE void convolve_bands(const Layer& layer, uint8_t* filters, const DATA_TYPE* padding_row,
                                int64_t begin, int64_t end) {
  const int64_t bands = (layer.dst_h + TILE_H - 1) / TILE_H;
  for (int64_t index = begin; index < end; ++index) {
    const Band band(layer, padding_row, index / bands, index % bands * TILE_H);
    for (int64_t x = 0; x < layer.dst_w; x += TILE_W) {
      const Filter* packed = aligned_filters<Filter>(filters);
      for (int64_t channel = 0; channel < layer.dst_c; channel += kTermLanes, ++packed) {
        // A copy stays in registers, where the stores cannot alias it.
        const Filter filter = *packed;
        Slide<Filter>(layer, band, filter, register_start(layer, channel), x).run();
      }
    }
  }
}
