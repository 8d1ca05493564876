// Packs and loads the operands of a matrix product, and names the types that they are summed in.
// A term is an element ready to multiply: less its zero point, and widened.
// The manifest defines QUANTIZED or NATIVE_HALF as 1 for those kinds of kernel.
#pragma once

#include "quantized_neon.h"

#if QUANTIZED
using Term = int16_t;
using Total = int32_t;
#elif NATIVE_HALF
using Term = float16_t;
using Total = float;
#else
using Term = float;
using Total = float;
#endif

using Terms = Register<Term>;
using Totals = Register<Total>;
constexpr int64_t kTermLanes = kLanes<Term>;

constexpr int64_t least(int64_t left, int64_t right) { return left < right ? left : right; }

// Sums are padded to whole registers of terms.
constexpr int64_t padded_depth(int64_t length) { return (length + kTermLanes - 1) / kTermLanes * kTermLanes; }

// Takes the first kTermLanes lanes of a register of elements, or of terms.
template <typename Vector>
NEON_INLINE Terms to_terms(Vector elements, int zero_point) {
  if constexpr (__is_same(Vector, Terms)) {
    return elements;
  } else if constexpr (sizeof(elements[0]) == 1) {
    return less_zero_point_low(elements, zero_point);
  } else {
    return widen_low(elements);
  }
}

// Takes the other half of a register of elements that are narrower than terms.
template <typename Vector>
NEON_INLINE Terms upper_terms(Vector elements, int zero_point) {
  if constexpr (sizeof(elements[0]) == 1) {
    return less_zero_point_high(elements, zero_point);
  } else {
    return widen_high(elements);
  }
}

// Lanes from `count` on are finite, and are 0 for the float types.
template <typename Element>
NEON_INLINE Terms load_terms(const Element* address, int zero_point, int64_t count = kTermLanes) {
  return to_terms(load_vector(address, least(count, kTermLanes)), zero_point);
}

// Writes whole registers, so up to kTermLanes - 1 terms beyond `count`.
NEON_INLINE void stage_terms(Term* terms, const DATA_TYPE* elements, int64_t count, int zero_point) {
  int64_t index = 0;
  for (; index + kTermLanes <= count; index += kTermLanes) {
    store_vector(terms + index, load_terms(elements + index, zero_point));
  }
  if (index < count) store_vector(terms + index, load_terms(elements + index, zero_point, count - index));
}

// `sign_flip` is 128 to turn int8 weights into uint8, so that both operands have one type; `zero_point`
// is that of the result.
#define PACK_PARAMETERS \
  const DATA_TYPE *weights, int out_channels, int channels, int taps, int sign_flip, int zero_point
#define PACK_ARGUMENTS weights, out_channels, channels, taps, sign_flip, zero_point

// Packs weights as [panel][padded depth][panel_width], where a panel is a run of output channels and the
// depth runs through each tap's input channels. Places beyond the weights hold real zeros.
// Packed is Term, or DATA_TYPE where memory traffic costs more than conversion.
template <typename Packed>
NEON_INLINE void pack_weights(Packed* packed, int64_t panel_width, bool channels_last, PACK_PARAMETERS) {
  const int64_t length = int64_t{taps} * channels;
  const int64_t depth = padded_depth(length);
  const int packed_zero = sizeof(Packed) == 1 ? zero_point : 0;
  const int64_t size = (out_channels + panel_width - 1) / panel_width * panel_width * depth;
  for (int64_t index = 0; index < size; ++index) packed[index] = static_cast<Packed>(packed_zero);

  for (int64_t out_channel = 0; out_channel < out_channels; ++out_channel) {
    Packed* column = packed + out_channel / panel_width * panel_width * depth + out_channel % panel_width;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t place = tap * channels + channel;
        const DATA_TYPE weight =
            weights[out_channel * length + (channels_last ? place : channel * taps + tap)];
#if QUANTIZED
        column[place * panel_width] = static_cast<Packed>((weight ^ sign_flip) - zero_point + packed_zero);
#else
        column[place * panel_width] = value_as<Packed>(weight);
#endif
      }
    }
  }
}
