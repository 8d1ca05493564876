#include "reference/common/quantization.h"

namespace fuselab {

double Quantization::quantize(double real, DType type) const {
  return saturate(static_cast<double>(std::round(static_cast<float>(real) / scale())) + zero_point, type);
}

Bounded Quantization::dequantize(double stored, const Arithmetic& arithmetic) const {
  const double terms = (std::abs(stored) + std::abs(zero_point)) * scale();
  return {(stored - zero_point) * scale(), 2 * arithmetic.unit() * terms};
}

Range quantized_clamp(const Activation& activation, const Quantization& output, DType type) {
  const Range real = activation.clamp();
  return {output.quantize(real.low, type), output.quantize(real.high, type)};
}

FixedPoint::FixedPoint(float factor) {
  int exponent = 0;
  // A float's 24 bits fit in 31 without rounding, so the multiplier never reaches 2^31.
  multiplier = static_cast<std::int32_t>(std::ldexp(std::frexp(static_cast<double>(factor), &exponent), 31));
  shift = -exponent;
}

bool FixedPoint::overflows(std::int64_t accumulator) const {
  const auto whole = static_cast<double>(accumulator);
  const double shifted = shift < 0 ? std::ldexp(whole, -shift) : whole;
  return saturate(shifted, DType::s32) != shifted;
}

bool FixedPoint::ends_in_tie(std::int32_t accumulator) const {
  return shift > 0 && shift < 32 &&
         (std::abs(high_product(accumulator)) & ((1LL << shift) - 1)) == 1LL << (shift - 1);
}

std::int64_t FixedPoint::apply(std::int32_t accumulator) const {
  if (shift <= 0) return high_product(accumulator * (1LL << -shift));
  const std::int64_t product = high_product(accumulator);
  const int bits = std::min(shift, 62);
  const std::int64_t magnitude = (std::abs(product) + (1LL << (bits - 1))) >> bits;
  return product < 0 ? -magnitude : magnitude;
}

}  // namespace fuselab
