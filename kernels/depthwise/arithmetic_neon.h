// This file holds all that differs between the float and the 8-bit kernels. Terms are one register of
// factors: real numbers, or integers less their zero point. Padding is a term of 0 in both.
#pragma once

#include "../internal/requantize_neon.h"
#include "layer.h"

#if QUANTIZED
using Terms = int16x8_t;
#elif defined(NATIVE_HALF) && NATIVE_HALF
using Terms = float16x8_t;
#else
using Terms = float32x4_t;
#endif

constexpr int64_t kTermLanes = sizeof(Terms) / sizeof(Terms{}[0]);

// These are elements as they lie in memory. Only the first kTermLanes count.
using Stored = Register<DATA_TYPE>;

// `count` is as in storage_neon.h.
NEON_INLINE Stored load_stored(const DATA_TYPE* address, int64_t count = kTermLanes) {
  return count >= kTermLanes ? load_vector(address, kTermLanes) : load_vector(address, count);
}

NEON_INLINE Stored splat_stored(DATA_TYPE value) {
  if constexpr (sizeof(value) == 4) return bits_as<Stored>(vdupq_n_u32(load_as<uint32_t>(&value)));
  if constexpr (sizeof(value) == 2) return bits_as<Stored>(vdupq_n_u16(load_as<uint16_t>(&value)));
  return bits_as<Stored>(vdupq_n_u8(load_as<uint8_t>(&value)));
}

NEON_INLINE bool is_within(int64_t index, int64_t extent) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(extent);
}

#if QUANTIZED

struct Sums {
  int32x4_t low;
  int32x4_t high;
};

// This says what a register of sums starts from, and how it is scaled.
struct Channels {
  Sums bias;
  Rescale low;
  Rescale high;
};

NEON_INLINE Terms input_terms(const Layer& layer, Stored value) {
  return less_zero_point_low(value, layer.src_zero_point);
}

NEON_INLINE Terms weight_terms(const Layer& layer, Stored value) {
  return less_zero_point_low(value ^ splat_stored(static_cast<DATA_TYPE>(layer.weights_flip)),
                             layer.weights_zero_point);
}

NEON_INLINE Sums add_products(Sums sums, Terms inputs, Terms weights) {
  return {vmlal_s16(sums.low, vget_low_s16(inputs), vget_low_s16(weights)),
          vmlal_high_s16(sums.high, inputs, weights)};
}

NEON_INLINE Channels load_channels(const Layer& layer, int64_t first, int64_t count = kTermLanes) {
  const auto low = [&](const int32_t* values) { return load_vector(values + first, count); };
  const auto high = [&](const int32_t* values) { return load_vector(values + first + 4, count - 4); };
  return {layer.bias != nullptr ? Sums{low(layer.bias), high(layer.bias)} : Sums{},
          {low(layer.multipliers), low(layer.shifts)},
          {high(layer.multipliers), high(layer.shifts)}};
}

NEON_INLINE Channels splat_channel(const Layer& layer, int64_t channel) {
  const int32x4_t bias = vdupq_n_s32(layer.bias != nullptr ? layer.bias[channel] : 0);
  const Rescale scaling(vdupq_n_s32(layer.multipliers[channel]), vdupq_n_s32(layer.shifts[channel]));
  return {{bias, bias}, scaling, scaling};
}

NEON_INLINE void store_sums(const Layer& layer, const Channels& channels, DATA_TYPE* address, Sums sums,
                            int64_t count = kTermLanes) {
  const ActivatedStage<DATA_TYPE> stage(layer.dst_zero_point, layer.out_min, layer.out_max);
  store_vector(
      address,
      stage.pack(channels.low.apply<kRectifies>(sums.low), channels.high.apply<kRectifies>(sums.high)),
      count);
}

#else

using Sums = Terms;

struct Channels {
  Sums bias;
};

template <typename Vector>
NEON_INLINE Terms input_terms(const Layer& /*layer*/, Vector value) {
  if constexpr (sizeof(value[0]) < sizeof(Terms{}[0])) {
    return widen_low(value);
  } else {
    return value;
  }
}

NEON_INLINE Terms weight_terms(const Layer& layer, Stored value) { return input_terms(layer, value); }
NEON_INLINE Sums add_products(Sums sums, Terms inputs, Terms weights) {
  return multiply_add(sums, inputs, weights);
}

NEON_INLINE Channels load_channels(const Layer& layer, int64_t first, int64_t count = kTermLanes) {
  return {layer.bias != nullptr ? input_terms(layer, load_stored(layer.bias + first, count)) : Sums{}};
}

NEON_INLINE Channels splat_channel(const Layer& layer, int64_t channel) {
  return {layer.bias != nullptr ? input_terms(layer, splat_stored(layer.bias[channel])) : Sums{}};
}

template <typename Vector>
NEON_INLINE void store_sums(const Layer& /*layer*/, const Channels& /*channels*/, DATA_TYPE* address,
                            Vector sums, int64_t count = kTermLanes) {
  if constexpr (sizeof(sums[0]) == sizeof(DATA_TYPE)) {
    store_vector(address, activate(sums), count);
  } else {
    store_floats(address, activate(sums), count);
  }
}

#endif
