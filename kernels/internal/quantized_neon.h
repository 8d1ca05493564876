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

// Gives lanes 4 * part to 4 * part + 3.
template <typename Bytes>
NEON_INLINE int16x4_t less_zero_point(Bytes value, int zero_point, int part) {
  const int16x8_t half =
      part < 2 ? less_zero_point_low(value, zero_point) : less_zero_point_high(value, zero_point);
  return part % 2 == 0 ? vget_low_s16(half) : vget_high_s16(half);
}

template <typename Bytes>
NEON_INLINE float32x4_t float_steps(Bytes value, int zero_point, int part) {
  return vcvtq_f32_s32(vmovl_s16(less_zero_point(value, zero_point, part)));
}

template <typename Bytes>
NEON_INLINE float32x4x4_t dequantize(Bytes value, float scale, int zero_point) {
  return {{float_steps(value, zero_point, 0) * scale, float_steps(value, zero_point, 1) * scale,
           float_steps(value, zero_point, 2) * scale, float_steps(value, zero_point, 3) * scale}};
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
        negated_right_(vmaxq_s32(vminq_s32(vnegq_s32(shift), vdupq_n_s32(0)), vdupq_n_s32(-32))),
        left_(vmaxq_s32(vnegq_s32(shift), vdupq_n_s32(0))) {}

  // With kIsRectified, the caller stops results at 0, so negative ties may go either way.
  template <bool kIsRectified = false>
  NEON_INLINE int32x4_t apply(int32x4_t accumulator) const {
    const int32x4_t high = vqrdmulhq_s32(vqshlq_s32(accumulator, left_), multiplier_);
    return shifted_right<kIsRectified>(high, vandq_s32(high, negated_right_));
  }
  NEON_INLINE int32x4_t operator()(int32x4_t accumulator) const { return apply(accumulator); }

  // This is negative in the lanes whose shift is positive, as nearly all are.
  NEON_INLINE int32x4_t negated_right() const { return negated_right_; }

  // Needs every lane's shift to be positive.
  template <bool kIsRectified>
  NEON_INLINE int32x4_t apply_right_shift(int32x4_t accumulator) const {
    const int32x4_t high = vqrdmulhq_s32(accumulator, multiplier_);
    return shifted_right<kIsRectified>(high, high);
  }

 private:
  // SRSHL sends ties up, so the lanes in which `signs` is negative lose 1 first. No product is INT_MIN.
  template <bool kIsRectified>
  NEON_INLINE int32x4_t shifted_right(int32x4_t high, int32x4_t signs) const {
    return vrshlq_s32(kIsRectified ? high : vsraq_n_s32(high, signs, 31), negated_right_);
  }

  int32x4_t multiplier_;
  int32x4_t negated_right_;
  int32x4_t left_;
};

// Adds the zero point and clamps. out_min and out_max are in stored units, within the type's range. Without
// kClamps, they are that range.
template <typename Element, bool kClamps = true>
class OutputStage {
 public:
  NEON_INLINE OutputStage(int zero_point, int out_min, int out_max)
      : zero_point_(vdupq_n_s16(static_cast<int16_t>(zero_point))),
        min_(bits_as<Bytes>(vdupq_n_u8(static_cast<uint8_t>(out_min)))),
        max_(bits_as<Bytes>(vdupq_n_u8(static_cast<uint8_t>(out_max)))) {}

  // Gives eight elements.
  NEON_INLINE auto pack(int32x4_t low, int32x4_t high) const {
    return clamp(narrow(to_shorts(low, high)), lower_half(min_), lower_half(max_));
  }

  // Gives sixteen elements.
  NEON_INLINE Register<Element> pack(int32x4_t first, int32x4_t second, int32x4_t third,
                                     int32x4_t fourth) const {
    return pack(to_shorts(first, second), to_shorts(third, fourth));
  }
  NEON_INLINE Register<Element> pack(int16x8_t low, int16x8_t high) const {
    if constexpr (kIsSigned) {
      return clamp(vcombine_s8(narrow(low), narrow(high)), min_, max_);
    } else {
      return clamp(vcombine_u8(narrow(low), narrow(high)), min_, max_);
    }
  }

  // Quantizes sixteen real values.
  NEON_INLINE Register<Element> pack(const float32x4x4_t& values, float inverse_scale) const {
    return pack(quantize(values.val[0], inverse_scale), quantize(values.val[1], inverse_scale),
                quantize(values.val[2], inverse_scale), quantize(values.val[3], inverse_scale));
  }

 private:
  using Bytes = Register<Element>;
  static constexpr bool kIsSigned = __is_same(Element, int8_t);

  NEON_INLINE static int8x8_t lower_half(int8x16_t bytes) { return vget_low_s8(bytes); }
  NEON_INLINE static uint8x8_t lower_half(uint8x16_t bytes) { return vget_low_u8(bytes); }

  // Every step saturates, so that the zero point cannot wrap a large value.
  NEON_INLINE static int16x8_t to_shorts(int32x4_t low, int32x4_t high) {
    return vqmovn_high_s32(vqmovn_s32(low), high);
  }
  NEON_INLINE auto narrow(int16x8_t steps) const {
    const int16x8_t shifted = vqaddq_s16(steps, zero_point_);
    if constexpr (kIsSigned) {
      return vqmovn_s16(shifted);
    } else {
      return vqmovun_s16(shifted);
    }
  }

  template <typename Vector>
  NEON_INLINE static Vector clamp(Vector bytes, Vector low, Vector high) {
    const Vector raised = bytes < low ? low : bytes;
    return kClamps ? (raised > high ? high : raised) : bytes;
  }

  int16x8_t zero_point_;
  Bytes min_;
  Bytes max_;
};
