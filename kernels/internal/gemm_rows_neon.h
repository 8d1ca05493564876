// Multiplies rows of the source by packed weights, where the output channels come last.
#pragma once

#include "gemm_tile_neon.h"

// Each panel of weights meets this many rows while it is in the cache. Manifests size the stage to match.
constexpr int64_t kBlockRows = int64_t{8} * TILE_ROWS;

// Staging may write up to two registers past a row's terms, and add_range may read one before them. So each
// row has a register to spare, and each thread's stage has one more at both ends.
constexpr int64_t staged_pitch(int64_t length) { return padded_depth(length) + kTermLanes; }

NEON_INLINE Term* stage_of(Term* stages, int64_t thread, int64_t rows, int64_t length) {
  return stages + thread * (rows * staged_pitch(length) + 2 * kTermLanes) + kTermLanes;
}

// Gives `count` consecutive rows of src. They are used where they lie if they are terms already.
template <typename Element>
NEON_INLINE Rows dense_rows(const Element* src, int64_t length, int64_t count, int zero_point, Term* stage) {
  if constexpr (__is_same(Element, Term)) {
    if (length >= kTermLanes && length % kGroupTerms == 0) return {src, length, count};
  }
  const int64_t pitch = staged_pitch(length);
  for (int64_t row = 0; row < count; ++row)
    stage_terms(stage + row * pitch, src + row * length, length, zero_point);
  return {stage, pitch, count};
}

// These are the weights of `out_channels` channels with sums of `length` terms, and their ChannelLanes.
template <typename Packed>
struct PackedWeights {
  Packed* panels;
  ChannelLanes* channels;
  int64_t length;
  int64_t out_channels;
  int zero_point;

  // Gives the weights of the same size that lie `count` places further on.
  NEON_INLINE PackedWeights following(int64_t count) const {
    const int64_t columns = count * round_up(out_channels, VEC_SIZE);
    return {panels + columns * padded_depth(length), channels + columns / kTotalLanes, length, out_channels,
            zero_point};
  }
};
static_assert(sizeof(ChannelLanes) <= 64, "the manifests size `channels` by this");

// Packs the weights of the channels from `first` on.
template <typename Packed>
NEON_INLINE void pack_layer(const PackedWeights<Packed>& packed, const DATA_TYPE* weights, int sign_flip,
                            const ChannelTensors& tensors, [[maybe_unused]] int src_zero_point,
                            int64_t first) {
  weights += first * packed.length;
  pack_weights(packed.panels, VEC_SIZE, true, weights, static_cast<int>(packed.out_channels),
               static_cast<int>(packed.length), 1, sign_flip, packed.zero_point);
  for (int64_t channel = 0; channel < round_up(packed.out_channels, VEC_SIZE); channel += kTotalLanes) {
    packed.channels[channel / kTotalLanes] =
        gather_channels(tensors, first + channel, 1, first + packed.out_channels - 1);
  }
#if DOT_TERMS
  for (int64_t channel = 0; channel < packed.out_channels; ++channel) {
    // Single parts may wrap where the whole sum does not.
    uint32_t sum = 0;
    for (int64_t term = 0; term < packed.length; ++term) sum += (*weights++ ^ sign_flip) - packed.zero_point;
    Totals& bias = packed.channels[channel / kTotalLanes].bias;
    bias[channel % kTotalLanes] =
        static_cast<int32_t>(bias[channel % kTotalLanes] - sum * (src_zero_point - kSigningOffset));
  }
#endif
}

// Computes the channels from `begin`, where a panel starts, to `end`, for up to kBlockRows rows. `dst` is
// where the first row's channel 0 goes.
template <typename Packed>
NEON_INLINE void multiply_rows(Rows rows, const PackedWeights<Packed>& weights, int64_t begin, int64_t end,
                               const Output& output, DATA_TYPE* dst, int64_t dst_pitch) {
#if DOT_TERMS
  int32_t offsets[kBlockRows];
  if (weights.zero_point != kSigningOffset) {
    for (int64_t row = 0; row < rows.count; ++row) {
      int32x4_t sums{};
      for (int64_t term = 0; term < weights.length; term += kTermLanes)
        sums = vdotq_s32(sums, load_vector(rows.first + row * rows.pitch + term, weights.length - term),
                         vdupq_n_s8(1));
      offsets[row] = vaddvq_s32(vmulq_n_s32(sums, kSigningOffset - weights.zero_point));
    }
    rows.offsets = offsets;
  }
#endif
  for (int64_t channel = begin; channel < end; channel += VEC_SIZE) {
    const Panel<Packed> panel{weights.panels + channel * padded_depth(weights.length),
                              round_up(weights.length, kGroupTerms), weights.out_channels - channel,
                              weights.zero_point};
    const ChannelLanes* const lanes = weights.channels + channel / kTotalLanes;
    const auto channels_at = [&](int /*row*/, int index) -> const ChannelLanes& { return lanes[index]; };
    multiply_panel(rows, panel, channels_at, output, dst + channel, dst_pitch);
  }
}
