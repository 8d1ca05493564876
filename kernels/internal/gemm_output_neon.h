// Turns sums into outputs: the bias, then the activation or the requantisation.
#pragma once

#include "gemm_terms_neon.h"

#if QUANTIZED
using Bias = int32_t;
#else
#include "activation_neon.h"
using Bias = DATA_TYPE;
#endif

// This is a row of a tile, in registers of four totals.
constexpr int64_t kTotalsPerRow = VEC_SIZE / 4;

// `bias` may be null. Float types use none of the members that follow it.
struct Output {
  DATA_TYPE* dst;
  const Bias* bias;
  const int32_t* multipliers;
  const int32_t* shifts;
  int zero_point;
  float min;
  float max;
  // Only conv's GENERAL_FORM has these, and they may be null.
  // `residual` lies as dst does, and `slopes` has a PReLU's slope for each channel.
  const Bias* residual;
  const Bias* slopes;
};

#define OUTPUT_PARAMETERS                                                                                  \
  DATA_TYPE *dst, const Bias *bias, const int32_t *multipliers, const int32_t *shifts, int dst_zero_point, \
      float out_min, float out_max
#define OUTPUT_ARGUMENTS dst, bias, multipliers, shifts, dst_zero_point, out_min, out_max

// This is what one register of totals takes from its output channels.
struct ChannelLanes {
  Totals bias;
#if QUANTIZED
  Rescale rescale;
#elif GENERAL_FORM
  Totals slope;
#endif
};

// `load` gives four lanes of a per-channel tensor.
template <typename Load>
NEON_INLINE ChannelLanes channel_lanes(const Output& output, const Load& load) {
  ChannelLanes lanes;
  lanes.bias = output.bias != nullptr ? load(output.bias) : Totals{};
#if QUANTIZED
  lanes.rescale = Rescale(load(output.multipliers), load(output.shifts));
#elif GENERAL_FORM
  lanes.slope = output.slopes != nullptr ? load(output.slopes) : Totals{};
#endif
  return lanes;
}

NEON_INLINE Totals load_totals(const Bias* address, int64_t count) {
#if QUANTIZED
  return load_vector(address, count);
#else
  return load_floats(address, count);
#endif
}

// Loads `count` channels from `first` on, one in each lane.
NEON_INLINE ChannelLanes consecutive_channels(const Output& output, int64_t first, int64_t count) {
  return channel_lanes(output, [&](const Bias* tensor) { return load_totals(tensor + first, count); });
}

NEON_INLINE ChannelLanes repeated_channel(const Output& output, int64_t channel) {
  return channel_lanes(output, [&](const Bias* tensor) {
    const auto value = value_as<Total>(tensor[channel]);
    return Totals{value, value, value, value};
  });
}

// Adds the residual of the `count` outputs at `address`, and applies the PReLU.
NEON_INLINE Totals before_activation(Totals totals, [[maybe_unused]] const Output& output,
                                     [[maybe_unused]] const ChannelLanes& lanes,
                                     [[maybe_unused]] const DATA_TYPE* address,
                                     [[maybe_unused]] int64_t count) {
#if GENERAL_FORM && !QUANTIZED
  if (output.residual != nullptr) totals += load_floats(output.residual + (address - output.dst), count);
  if (output.slopes != nullptr) totals = where_positive(totals, totals, totals * lanes.slope);
#endif
  return totals;
}

// Stores eight outputs, from totals that include the bias.
NEON_INLINE void store_outputs(DATA_TYPE* address, const Totals* totals,
                               [[maybe_unused]] const Output& output,
                               [[maybe_unused]] const ChannelLanes& low,
                               [[maybe_unused]] const ChannelLanes& high) {
#if QUANTIZED
  const OutputStage<DATA_TYPE> stage(output.zero_point, static_cast<int>(output.min),
                                     static_cast<int>(output.max));
  store_vector(address, stage.pack(low.rescale(totals[0]), high.rescale(totals[1])));
#else
  if constexpr (sizeof(DATA_TYPE) == sizeof(float16_t)) {
    store_vector(address, narrow_to<DATA_TYPE>(activate(totals[0]), activate(totals[1])));
  } else {
    store_vector(address, activate(totals[0]));
    store_vector(address + 4, activate(totals[1]));
  }
#endif
}
