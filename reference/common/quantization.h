#pragma once

#include <vector>

#include "reference/common/activation_function.h"

namespace fuselab {

struct Quantization {
  // One scale, or one for each output channel of per-channel weights.
  std::vector<float> scales{1};
  std::int32_t zero_point = 0;

  float scale(std::int64_t channel = 0) const { return scales[scales.size() == 1 ? 0 : channel]; }
  // Rounds in float32, ties away from zero, and saturates.
  double quantize(double real, DType type) const;
  // The error allows for folding the zero point into an offset, q * s - z * s.
  Bounded dequantize(double stored, const Arithmetic& arithmetic) const;

  bool operator==(const Quantization&) const = default;
};

// The activation's clamp in the stored units of a quantized output.
Range quantized_clamp(const Activation& activation, const Quantization& output, DType type);

// A real factor as multiplier * 2^(-31 - shift).
struct FixedPoint {
  std::int32_t multiplier = 0;
  std::int32_t shift = 0;

  explicit FixedPoint(float factor);
  // Two roundings, as gemmlowp does them. A left shift that overflows is unspecified.
  std::int64_t apply(std::int32_t accumulator) const;
  // Whether the second of them is a tie, which SRSHL sends upward and gemmlowp away from zero.
  bool ends_in_tie(std::int32_t accumulator) const;
  bool overflows(std::int64_t accumulator) const;

 private:
  std::int64_t high_product(std::int64_t value) const { return (value * multiplier + (1LL << 30)) >> 31; }
};

// The float32 factor that takes an accumulator to the output's units.
inline float requantization_factor(float input_scale, float weight_scale, float output_scale) {
  const float product = input_scale * weight_scale;
  return product / output_scale;
}

}  // namespace fuselab
