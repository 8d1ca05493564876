// Packs and loads the operands of a matrix product, and names the types that they are summed in.
// A term is an element ready to multiply: less its zero point, and widened.
// The manifest defines QUANTIZED or NATIVE_HALF as 1 for those kinds of kernel.
//
// DOT_TERMS is 4 for SDOT and 8 for SMMLA, which sum that many products in each lane. A term is then the
// element as a signed byte, and the zero points zx and zw are taken out afterwards:
//   sum (x - zx)(w - zw) = sum x w - zw sum x - zx sum (w - zw)
// The last part goes into the packed bias, and symmetric weights need no middle part.
#pragma once

#include "quantized_neon.h"

#if DOT_TERMS
using Term = int8_t;
using Total = int32_t;
#elif QUANTIZED
using Term = int16_t;
using Total = int32_t;
#elif NATIVE_HALF
using Term = float16_t;
using Total = float16_t;
#else
using Term = float;
using Total = float;
#endif

// A group is the terms of one sum that one instruction takes.
#if DOT_TERMS
constexpr int64_t kGroupTerms = DOT_TERMS;
#else
constexpr int64_t kGroupTerms = 1;
#endif

using Terms = Register<Term>;
using Totals = Register<Total>;
constexpr int64_t kTermLanes = kLanes<Term>;
constexpr int64_t kTotalLanes = kLanes<Total>;

#define UNROLLED _Pragma("GCC unroll 16")

// Replaces each register of a tile with function(total, row, index).
template <int kRows, int kCount, typename Function>
NEON_INLINE void update_tile(Totals (&totals)[kRows][kCount], const Function& function) {
  UNROLLED for (int row = 0; row < kRows; ++row) {
    UNROLLED for (int index = 0; index < kCount; ++index) totals[row][index] =
        function(totals[row][index], row, index);
  }
}

constexpr int64_t least(int64_t left, int64_t right) { return left < right ? left : right; }

constexpr int64_t round_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

// Packed and staged sums have room for whole registers of terms.
constexpr int64_t padded_depth(int64_t length) { return round_up(length, kTermLanes); }

// This is what makes a stored byte, or a zero point, signed.
constexpr int kSigningOffset = __is_same(DATA_TYPE, uint8_t) ? 128 : 0;

// Takes the first kTermLanes lanes of a register of elements, or of terms.
template <typename Vector>
NEON_INLINE Terms to_terms(Vector elements, int zero_point) {
  if constexpr (__is_same(Vector, Terms)) {
    return elements;
  } else if constexpr (kGroupTerms > 1) {
    return bits_as<Terms>(elements ^ kSigningOffset);
  } else if constexpr (sizeof(elements[0]) == 1) {
    return less_zero_point_low(elements, zero_point);
  } else {
    return widen_low(elements);
  }
}

// Gives the terms of a real 0.
NEON_INLINE Terms zero_terms(int zero_point) {
  return bits_as<Terms>(vdupq_n_s8(static_cast<int8_t>(kGroupTerms > 1 ? zero_point - kSigningOffset : 0)));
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

// Packs weights as [panel][padded depth / group][panel_width][group], where a panel is a run of output
// channels and the depth runs through each tap's input channels. Places beyond the weights add nothing.
// Packed is Term, or DATA_TYPE where memory traffic costs more than conversion.
template <typename Packed>
NEON_INLINE void pack_weights(Packed* packed, int64_t panel_width, bool channels_last, PACK_PARAMETERS) {
  const int64_t length = int64_t{taps} * channels;
  const int64_t depth = padded_depth(length);
  // Bytes keep their zero point, unless they are terms.
  [[maybe_unused]] const int offset = kGroupTerms > 1 ? kSigningOffset : sizeof(Packed) == 1 ? 0 : zero_point;
  __builtin_memset(packed, kGroupTerms == 1 && sizeof(Packed) == 1 ? zero_point : 0,
                   round_up(out_channels, panel_width) * depth * sizeof(Packed));

  for (int64_t out_channel = 0; out_channel < out_channels; ++out_channel) {
    Packed* column =
        packed + out_channel / panel_width * panel_width * depth + out_channel % panel_width * kGroupTerms;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t place = tap * channels + channel;
        const int64_t in_group = place & (kGroupTerms - 1);
        const DATA_TYPE weight =
            weights[out_channel * length + (channels_last ? place : channel * taps + tap)];
#if QUANTIZED
        column[(place - in_group) * panel_width + in_group] =
            static_cast<Packed>((weight ^ sign_flip) - offset);
#else
        column[(place - in_group) * panel_width] = value_as<Packed>(weight);
#endif
      }
    }
  }
}
