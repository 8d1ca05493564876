// Convolves 8-bit 3x3 in NHWC with one SDOT for each column of the filter. With all bytes made signed,
//   sum (x - zx)(w - zw) = sum x w + sum x (-zw) - zx sum (w - zw)
// The last part goes into the packed bias, and symmetric weights need no middle part.
#include "slide_nhwc_neon.h"

// These are the bits to flip so that a stored byte is signed. Where zw would be -128, which cannot be
// negated, all bits flip: that negates both x - zx and w - zw.
NEON_INLINE int signing_bits(const Layer& layer) {
  const int top_bit = static_cast<DATA_TYPE>(-1) > 0 ? 0x80 : 0;
  return static_cast<int8_t>(layer.weights_zero_point ^ top_bit) == INT8_MIN ? ~top_bit : top_bit;
}

NEON_INLINE int8_t made_signed(const Layer& layer, int stored) {
  return static_cast<int8_t>(stored ^ signing_bits(layer));
}

// This holds four rows of eight channels. Each 32-bit lane has one channel's rows.
struct Quads {
  int8x16_t low;
  int8x16_t high;
};

NEON_INLINE int16x8_t signed_pairs(const Layer& layer, Stored upper, Stored lower) {
  const int8x16_t pairs = vzip1q_s8(bits_as<int8x16_t>(upper), bits_as<int8x16_t>(lower));
  return vreinterpretq_s16_s8(veorq_s8(pairs, vdupq_n_s8(static_cast<int8_t>(signing_bits(layer)))));
}

NEON_INLINE Quads quads_of(int16x8_t upper, int16x8_t lower) {
  return {vreinterpretq_s8_s16(vzip1q_s16(upper, lower)), vreinterpretq_s8_s16(vzip2q_s16(upper, lower))};
}

NEON_INLINE int8x16_t without_first_row(int8x16_t quads) {
  return vreinterpretq_s8_u32(vshrq_n_u32(vreinterpretq_u32_s8(quads), 8));
}

NEON_INLINE int8x16_t without_last_row(int8x16_t quads) {
  return vandq_s8(quads, vreinterpretq_s8_u32(vdupq_n_u32(0x00ffffff)));
}

template <bool kIsSymmetric>
struct DotFilter {
  // Each output row gets its three inputs and a fourth that has no weight.
  struct Column {
    Quads rows[TILE_H];
  };

  Quads columns[3];
  Channels channels;

  NEON_INLINE static DotFilter pack(const Layer& layer, int64_t channel) {
    DotFilter filter{{}, load_channels(layer, channel)};
    const Terms negated_zero_point =
        vdupq_n_s16(static_cast<int16_t>(-made_signed(layer, layer.src_zero_point)));
    for (int tap_x = 0; tap_x < 3; ++tap_x) {
      Stored rows[3];
      for (int tap_y = 0; tap_y < 3; ++tap_y) {
        rows[tap_y] = load_stored(layer.weights + (tap_y * 3 + tap_x) * layer.dst_c + channel) ^
                      splat_stored(static_cast<DATA_TYPE>(layer.weights_flip));
        const int8x16_t weights = bits_as<int8x16_t>(rows[tap_y]) ^ vdupq_n_s8(made_signed(layer, 0));
        filter.channels.bias =
            add_products(filter.channels.bias, negated_zero_point,
                         less_zero_point_low(weights, made_signed(layer, layer.weights_zero_point)));
      }
      const Quads quads =
          quads_of(signed_pairs(layer, rows[0], rows[1]), signed_pairs(layer, rows[2], rows[2]));
      filter.columns[tap_x] = {without_last_row(quads.low), without_last_row(quads.high)};
    }
    return filter;
  }

  NEON_INLINE static Column arrange(const Layer& layer, const StoredColumn& stored) {
    const auto pairs_from = [&](int row) __attribute__((always_inline)) {
      return signed_pairs(layer, stored.rows[row], stored.rows[row + 1 < kPatchRows ? row + 1 : row]);
    };
    Column column;
#pragma GCC unroll 16
    for (int y = 0; y < TILE_H; ++y) {
      // At stride 1, four rows serve two outputs.
      if (STRIDE == 1 && y % 2 == 1) {
        column.rows[y] = {without_first_row(column.rows[y - 1].low),
                          without_first_row(column.rows[y - 1].high)};
      } else {
        column.rows[y] = quads_of(pairs_from(y * STRIDE), pairs_from(y * STRIDE + 2));
      }
    }
    return column;
  }

  NEON_INLINE Sums add(const Layer& layer, Sums sums, const Column& column, int y, int tap_x) const {
    const Quads& inputs = column.rows[y];
    sums = {vdotq_s32(sums.low, inputs.low, columns[tap_x].low),
            vdotq_s32(sums.high, inputs.high, columns[tap_x].high)};
    if (kIsSymmetric) return sums;
    const int8x16_t negated =
        without_last_row(vdupq_n_s8(static_cast<int8_t>(-made_signed(layer, layer.weights_zero_point))));
    return {vdotq_s32(sums.low, inputs.low, negated), vdotq_s32(sums.high, inputs.high, negated)};
  }
};
static_assert(sizeof(DotFilter<false>) == 224, "the manifest sizes `filters` by this");

extern "C" void prepare_3x3_dot(LAYER_PARAMETERS, uint8_t* filters, DATA_TYPE* padding_row) {
  prepare_bands<DotFilter<false>>({LAYER_ARGUMENTS}, filters, padding_row);
}

extern "C" void depthwise_3x3_dot(LAYER_PARAMETERS, uint8_t* filters, const DATA_TYPE* padding_row,
                                  int64_t begin, int64_t end) {
  const Layer layer{LAYER_ARGUMENTS};
  if (made_signed(layer, layer.weights_zero_point) == 0) {
    convolve_bands<DotFilter<true>>(layer, filters, padding_row, begin, end);
  } else {
    convolve_bands<DotFilter<false>>(layer, filters, padding_row, begin, end);
  }
}
