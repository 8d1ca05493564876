// Divides an NHWC output into bands of TILE_H rows, for square filters of FILTER_SIDE. One register of
// channels goes along TILE_W of a band's columns; then the next channels use the same cache lines.
//
// A Filter holds that register's packed weights, and has `static Filter pack(layer, channel)`.
#pragma once

#include "../internal/addresses_neon.h"
#include "arithmetic_neon.h"

constexpr int kPatchRows = PATCH_EXTENT(TILE_H);
constexpr int64_t kElementBytes = sizeof(DATA_TYPE);

// The last register moves back to end at the last channel, and computes a few outputs again.
NEON_INLINE int64_t register_start(const Layer& layer, int64_t channel) {
  return channel + kTermLanes <= layer.dst_c ? channel : layer.dst_c - kTermLanes;
}

// Fills `filters` with one Filter for each register of channels, and `padding_row` with a row of real zeros.
template <typename Filter>
NEON_INLINE void prepare_bands(const Layer& layer, uint8_t* filters, DATA_TYPE* padding_row) {
  auto* packed = aligned_records<Filter>(filters);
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

// Calls convolve(band, filter, first channel, first column). `begin` and `end` count the bands of all
// samples.
template <typename Filter, typename Convolve>
NEON_INLINE void for_each_tile(const Layer& layer, uint8_t* filters, const DATA_TYPE* padding_row,
                               int64_t begin, int64_t end, const Convolve& convolve) {
  const int64_t bands = (layer.dst_h + TILE_H - 1) / TILE_H;
  for (int64_t index = begin; index < end; ++index) {
    const Band band(layer, padding_row, index / bands, index % bands * TILE_H);
    for (int64_t x = 0; x < layer.dst_w; x += TILE_W) {
      const Filter* packed = aligned_records<Filter>(filters);
      for (int64_t channel = 0; channel < layer.dst_c; channel += kTermLanes, ++packed)
        convolve(band, *packed, register_start(layer, channel), x);
    }
  }
}

// These are a register's weights, column by column.
struct Taps {
  Terms taps[FILTER_SIDE][FILTER_SIDE];
  Channels channels;

  NEON_INLINE static Taps pack(const Layer& layer, int64_t channel) {
    Taps filter{{}, load_channels(layer, channel)};
    for (int tap = 0; tap < FILTER_TAPS; ++tap)
      filter.taps[tap % FILTER_SIDE][tap / FILTER_SIDE] =
          weight_terms(layer, load_stored(layer.weights + tap * layer.dst_c + channel));
    return filter;
  }
};
static_assert(sizeof(Taps) == 16 * (FILTER_TAPS + (QUANTIZED != 0 ? 8 : 1)),
              "the manifests size `filters` by this");
