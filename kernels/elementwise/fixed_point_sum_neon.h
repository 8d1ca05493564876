// Adds two 8-bit operands of different scales in integers, as accurately as floats would. The ratio of the
// scales becomes a fraction of two 16-bit factors, and one multiplier does the rest.
#pragma once

#include "../internal/quantized_neon.h"

struct FixedPointSum {
  static constexpr int kFractionBits = 12;

  int16_t left_factor;
  int16_t right_factor;
  // This is 0 if the scales have no such form.
  int32_t multiplier;

  // Takes eight lanes less their zero points, and gives steps of the output.
  NEON_INLINE int16x8_t operator()(int16x8_t left, int16x8_t right) const {
    const int16x8_t lefts = vdupq_n_s16(left_factor);
    const int16x8_t rights = vdupq_n_s16(right_factor);
    const int32x4_t low = vmlal_s16(vmull_s16(vget_low_s16(left), vget_low_s16(lefts)), vget_low_s16(right),
                                    vget_low_s16(rights));
    const int32x4_t high = vmlal_high_s16(vmull_high_s16(left, lefts), right, rights);
    // The product is cut and only the shift rounds, so nothing is rounded twice.
    return vcombine_s16(vqrshrn_n_s32(vqdmulhq_n_s32(low, multiplier), kFractionBits),
                        vqrshrn_n_s32(vqdmulhq_n_s32(high, multiplier), kFractionBits));
  }
};

struct Fraction {
  int32_t numerator;
  int32_t denominator;
};

// The last convergent of a positive number's continued fraction whose terms fit 16 bits.
inline Fraction nearest_fraction(double value) {
  Fraction before{0, 1};
  Fraction last{1, 0};
  while (value <= INT16_MAX) {
    const auto whole = static_cast<int32_t>(value);
    const Fraction next{whole * last.numerator + before.numerator,
                        whole * last.denominator + before.denominator};
    if (next.numerator > INT16_MAX || next.denominator > INT16_MAX) break;
    before = last;
    last = next;
    value = 1 / (value - whole);
  }
  return last;
}

// A weight is an operand's scale in steps of the output.
inline FixedPointSum fixed_point_sum(double left_weight, double right_weight) {
  constexpr double kUnit = 1.0 / (int64_t{1} << (31 + FixedPointSum::kFractionBits));
  const auto [numerator, denominator] = nearest_fraction(left_weight / right_weight);
  // The largest factors give the multiplier the most room.
  const int32_t times = INT16_MAX / (numerator > denominator ? numerator : denominator);
  const auto left = static_cast<int16_t>(numerator * times);
  const auto right = static_cast<int16_t>(denominator * times);
  // Erring upward sends ties away from zero.
  const double above = (left_weight + right_weight) / (left + right) / kUnit + 1;
  if (!(above <= INT32_MAX)) return {};
  const auto multiplier = static_cast<int32_t>(above);
  const auto is_accurate = [&](int16_t factor, double weight) {
    return __builtin_fabs(kUnit * multiplier * factor - weight) <= 0x1p-23 * weight;
  };
  return {left, right, is_accurate(left, left_weight) && is_accurate(right, right_weight) ? multiplier : 0};
}
