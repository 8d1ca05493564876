// Multiplies rows of the source by packed weights, where the output channels come last.
#pragma once

#include "gemm_tile_neon.h"

// Each panel of weights meets this many rows while it is in the cache. Manifests size the stage to match.
constexpr int64_t kBlockRows = int64_t{8} * TILE_ROWS;

// Staged rows leave room for what stage_terms writes beyond them.
constexpr int64_t staged_pitch(int64_t length) { return padded_depth(length) + kTermLanes; }

// Gives `count` consecutive rows of src. They are used where they lie if they are terms already.
template <typename Element>
NEON_INLINE Rows dense_rows(const Element* src, int64_t length, int64_t count, int zero_point, Term* stage) {
  if constexpr (__is_same(Element, Term)) {
    if (length % kTermLanes == 0) return {src, length, count};
  }
  const int64_t pitch = staged_pitch(length);
  for (int64_t row = 0; row < count; ++row)
    stage_terms(stage + row * pitch, src + row * length, length, zero_point);
  return {stage, pitch, count};
}

template <typename Packed>
struct PackedWeights {
  const Packed* panels;
  int64_t depth;
  int64_t out_channels;
  int zero_point;
};

// Computes the channels from `begin`, where a panel starts, to `end`, for rows of dst from `first_row` on.
template <typename Packed>
NEON_INLINE void multiply_rows(const Rows& rows, const PackedWeights<Packed>& weights, int64_t begin,
                               int64_t end, const Output& output, int64_t first_row) {
  for (int64_t channel = begin; channel < end; channel += VEC_SIZE) {
    const Panel<Packed> panel{weights.panels + channel * weights.depth, weights.depth,
                              least(end, weights.out_channels) - channel, weights.zero_point};
    ChannelLanes lanes[kTotalsPerRow];
    for (int64_t index = 0; index < kTotalsPerRow; ++index) {
      lanes[index] = consecutive_channels(output, channel + 4 * index, panel.columns - 4 * index);
    }
    const auto channels_at = [&](int64_t /*row*/, int64_t index) -> const ChannelLanes& {
      return lanes[index];
    };
    for (int64_t row = 0; row < rows.count; row += TILE_ROWS) {
      multiply_tile({rows.first + row * rows.pitch, rows.pitch, rows.count - row}, panel, channels_at, output,
                    output.dst + (first_row + row) * weights.out_channels + channel, weights.out_channels);
    }
  }
}
