// Converts between 8-bit elements (uint8_t or int8_t), real values and 32-bit accumulators.
//
// In:  less_zero_point_low and _high, or dequantize.
// Out: quantize or Rescale give steps from the zero point, and OutputStage packs those into elements.
#pragma once

#include "bf16_neon.h"

NEON_INLINE int16x8_t less_zero_point_low(uint8x16_t value, int zero_point) {
  return vreinterpretq_s16_u16(vsubl_u8(vget_low_u8(value), vdup_n_u8(static_cast<uint8_t>(zero_point))));
}
NEON_INLINE int16x8_t less_zero_point_high(uint8x16_t value, int zero_point) {
  return vreinterpretq_s16_u16(vsubl_high_u8(value, vdupq_n_u8(static_cast<uint8_t>(zero_point))));
}
NEON_INLINE int16x8_t less_zero_point_low(int8x16_t value, int zero_point) {
  return vsubl_s8(vget_low_s8(value), vdup_n_s8(static_cast<int8_t>(zero_point)));
}
NEON_INLINE int16x8_t less_zero_point_high(int8x16_t value, int zero_point) {
  return vsubl_high_s8(value, vdupq_n_s8(static_cast<int8_t>(zero_point)));
}

template <typename Bytes>
NEON_INLINE float32x4x4_t dequantize(Bytes value, float scale, int zero_point) {
  const int16x8_t low = less_zero_point_low(value, zero_point);
  const int16x8_t high = less_zero_point_high(value, zero_point);
  return {{vmulq_n_f32(vcvtq_f32_s32(vmovl_s16(vget_low_s16(low))), scale),
           vmulq_n_f32(vcvtq_f32_s32(vmovl_high_s16(low)), scale),
           vmulq_n_f32(vcvtq_f32_s32(vmovl_s16(vget_low_s16(high))), scale),
           vmulq_n_f32(vcvtq_f32_s32(vmovl_high_s16(high)), scale)}};
}

// Rounds to nearest, ties away from zero, and saturates. `inverse_scale` is 1 / scale.
NEON_INLINE int32x4_t quantize(float32x4_t value, float inverse_scale) {
  return vcvtaq_s32_f32(vmulq_n_f32(value, inverse_scale));
}

// Computes accumulator * multiplier * 2^(-31 - shift) in fixed point, bit for bit as gemmlowp rounds it: the
// product's ties go up, then the shift's ties go away from zero. A negative shift is a left shift.
class Rescale {
 public:
  Rescale() = default;
  NEON_INLINE Rescale(int32x4_t multiplier, int32x4_t shift)
      : multiplier_(multiplier),
        left_(vmaxq_s32(vnegq_s32(shift), vdupq_n_s32(0))),
        negated_right_(vmaxq_s32(vminq_s32(vnegq_s32(shift), vdupq_n_s32(0)), vdupq_n_s32(-32))) {}

  NEON_INLINE int32x4_t operator()(int32x4_t accumulator) const {
    const int32x4_t high = vqrdmulhq_s32(vqshlq_s32(accumulator, left_), multiplier_);
    // SRSHL sends ties up, so negative lanes that are shifted lose 1 first. No product is INT_MIN.
    return vrshlq_s32(vsraq_n_s32(high, vandq_s32(high, negated_right_), 31), negated_right_);
  }

 private:
  int32x4_t multiplier_;
  int32x4_t left_;
  int32x4_t negated_right_;
};

// Adds the zero point and clamps. out_min and out_max are in stored units, within the type's range.
template <typename Element>
class OutputStage {
 public:
  NEON_INLINE OutputStage(int zero_point, int out_min, int out_max)
      : zero_point_(vdupq_n_s16(static_cast<int16_t>(zero_point))),
        min_(vdupq_n_s16(static_cast<int16_t>(out_min))),
        max_(vdupq_n_s16(static_cast<int16_t>(out_max))) {}

  // Gives eight elements as raw bytes, for store_vector.
  NEON_INLINE int8x8_t pack(int32x4_t low, int32x4_t high) const { return vmovn_s16(finish(low, high)); }

  // Gives sixteen elements.
  NEON_INLINE Register<Element> pack(int32x4_t first, int32x4_t second, int32x4_t third,
                                     int32x4_t fourth) const {
    return bits_as<Register<Element>>(
        vuzp1q_s8(vreinterpretq_s8_s16(finish(first, second)), vreinterpretq_s8_s16(finish(third, fourth))));
  }

  // Quantizes sixteen real values.
  NEON_INLINE Register<Element> pack(const float32x4x4_t& values, float inverse_scale) const {
    return pack(quantize(values.val[0], inverse_scale), quantize(values.val[1], inverse_scale),
                quantize(values.val[2], inverse_scale), quantize(values.val[3], inverse_scale));
  }

 private:
  // Every step saturates, so that the zero point cannot wrap a large value.
  NEON_INLINE int16x8_t finish(int32x4_t low, int32x4_t high) const {
    const int16x8_t shifted = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(low), high), zero_point_);
    return vminq_s16(vmaxq_s16(shifted, min_), max_);
  }

  int16x8_t zero_point_;
  int16x8_t min_;
  int16x8_t max_;
};
