// Turns sums into outputs: the bias, then the activation or the requantisation.
#pragma once

#include "gemm_terms_neon.h"
#include "requantize_neon.h"

#if QUANTIZED
using Bias = int32_t;
#else
using Bias = DATA_TYPE;
#endif

// This is a row of a tile, in registers.
constexpr int64_t kTotalsPerRow = VEC_SIZE / kTotalLanes;

// These have an entry for each output channel. `bias` may be null, and floats have no multipliers or shifts.
// Only conv's GENERAL_FORM has a PReLU's `slopes`, which may be null.
struct ChannelTensors {
  const Bias* bias;
  const int32_t* multipliers;
  const int32_t* shifts;
  const Bias* slopes;
};

#define CHANNEL_PARAMETERS const Bias *bias, const int32_t *multipliers, const int32_t *shifts
#define CHANNEL_ARGUMENTS bias, multipliers, shifts

// Float types need no zero point or bounds.
struct Output {
  DATA_TYPE* dst;
  int zero_point;
  int min;
  int max;
  // Only conv's GENERAL_FORM has these. `residual` lies as dst does, and may be null.
  const Bias* residual;
  bool has_slopes;
};

#define OUTPUT_PARAMETERS DATA_TYPE *dst, int dst_zero_point, int out_min, int out_max
#define OUTPUT_ARGUMENTS dst, dst_zero_point, out_min, out_max

// This is what one register of totals takes from its output channels.
struct ChannelLanes {
  Totals bias;
#if QUANTIZED
  Rescale rescale;
#elif GENERAL_FORM
  Totals slope;
#endif
};

// Lane i has the channel `first + i * step`, but none past `last`.
NEON_INLINE ChannelLanes gather_channels(const ChannelTensors& tensors, int64_t first, int64_t step,
                                         int64_t last) {
  const auto gather = [&](const Bias* tensor) {
    Totals lanes{};
    if (tensor == nullptr) return lanes;
    UNROLLED for (int lane = 0; lane < kTotalLanes; ++lane) {
      lanes[lane] = value_as<Total>(tensor[least(first + lane * step, last)]);
    }
    return lanes;
  };
#if QUANTIZED
  return {gather(tensors.bias), {gather(tensors.multipliers), gather(tensors.shifts)}};
#elif GENERAL_FORM
  return {gather(tensors.bias), gather(tensors.slopes)};
#else
  return {gather(tensors.bias)};
#endif
}

#if QUANTIZED

// Turns totals into steps from the output's zero point.
template <int kRows, int kCount, typename ChannelsAt>
NEON_INLINE void rescale_tile(Totals (&totals)[kRows][kCount], const ChannelsAt& channels_at) {
  int32x4_t signs = vdupq_n_s32(-1);
  update_tile(totals, [&](Totals total, int row, int index) {
    signs &= channels_at(row, index).rescale.negated_right();
    return total;
  });
  const auto pairs = bits_as<int64_t>(vget_low_s32(signs) & vget_high_s32(signs));
  const bool all_shift_right = (pairs & pairs << 32) < 0;
  if (__builtin_expect(all_shift_right, 1)) {
    update_tile(totals, [&](Totals total, int row, int index) {
      return channels_at(row, index).rescale.template apply_right_shift<kRectifies>(total);
    });
  } else {
    update_tile(totals, [&](Totals total, int row, int index) {
      return channels_at(row, index).rescale.template apply<kRectifies>(total);
    });
  }
}

template <int kCount>
NEON_INLINE void store_row(DATA_TYPE* address, const Totals (&steps)[kCount], const Output& output) {
  const ActivatedStage<DATA_TYPE> stage(output.zero_point, output.min, output.max);
  UNROLLED for (int index = 0; index + 4 <= kCount; index += 4) {
    store_vector(address + kTotalLanes * index,
                 stage.pack(steps[index], steps[index + 1], steps[index + 2], steps[index + 3]));
  }
  if constexpr (kCount % 4 != 0)
    store_vector(address + kTotalLanes * (kCount - 2), stage.pack(steps[kCount - 2], steps[kCount - 1]));
}

#else

template <int kCount>
NEON_INLINE void store_row(DATA_TYPE* address, const Totals (&totals)[kCount], const Output& /*output*/) {
  UNROLLED for (int index = 0; index < kCount; index += kLanes<DATA_TYPE> / kTotalLanes) {
    DATA_TYPE* const target = address + kTotalLanes * index;
#if NATIVE_HALF
    const Totals halves = totals[index];
    constexpr bool kConstantsFitHalf =
        __builtin_fmaxf(__builtin_fabsf(A_VAL), __builtin_fabsf(B_VAL)) <= 65504;
    store_vector(target, kConstantsFitHalf
                             ? activate(halves)
                             : narrow_to_halves(activate(widen_low(halves)), activate(widen_high(halves))));
#else
    if constexpr (sizeof(DATA_TYPE) == sizeof(Total)) {
      store_vector(target, activate(totals[index]));
    } else {
      store_vector(target, narrow_to<DATA_TYPE>(activate(totals[index]), activate(totals[index + 1])));
    }
#endif
  }
}

#endif
