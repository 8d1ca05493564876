#include "reference/common/scales.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

// A position from 0 to 255 in either 8-bit type.
std::int32_t zero_point_at(double position, DType type) {
  return static_cast<std::int32_t>(std::clamp(std::round(position), 0.0, 255.0) + traits(type).lowest);
}

Quantization input_scale(InputKind kind, int order, DType type, const Activation& activation) {
  struct Choice {
    double scale;
    double position;
  };
  // For a first and a second input, in the order of InputKind.
  constexpr std::array<std::array<Choice, 2>, 10> kChoices{{
      {{{0.0627, 119}, {0.0471, 141}}},
      {{{0.9137, 201}, {0.3313, 17}}},
      {{{0.125, 128}, {0.0625, 128}}},
      {{{0.7311, 77}, {1.0713, 190}}},
      {{{0.0193, 0}, {0.0117, 3}}},
      {{{0.0784, 101}, {0.0784, 101}}},
      {{{0.2519, 255}, {0.3907, 60}}},
      {{{0.0549, 150}, {0.0549, 93}}},
      {{{1.3e-11, 122}, {0.0433, 135}}},
      {{{239.7, 131}, {3.1e-8, 117}}},
  }};
  const Choice choice = kChoices.at(static_cast<std::size_t>(kind)).at(order);
  // A clamp that lies far out must still be reached.
  const double reach =
      activation.only_clamps() ? std::max(std::abs(activation.a), std::abs(activation.b)) : 0;
  const double factor =
      reach > 6 && kind != InputKind::huge_scales ? std::exp2(std::ceil(std::log2(reach / 6))) : 1;
  return {{static_cast<float>(choice.scale * factor)}, zero_point_at(choice.position, type)};
}

Quantization output_scale(InputKind kind, DType type, Range results) {
  const double low = std::min(results.low, 0.0);
  const double width = std::max(std::max(results.high, 0.0) - low, 0x1p-10);
  // The margins keep a clamp away from the type's ends, where saturation would do its work.
  const double margin = kind == InputKind::one_sign ? 0 : kind == InputKind::saturating ? -0.3 : 0.11;
  double scale = width * (1 + 2 * margin) / 255;
  // Powers of two make exact ties.
  if (kind == InputKind::edges) scale = std::exp2(std::ceil(std::log2(scale)));
  const double position = kind == InputKind::edges        ? 128
                          : kind == InputKind::saturating ? 171
                                                          : (margin * width - low) / scale;
  return {{static_cast<float>(scale)}, zero_point_at(position, type)};
}

}  // namespace

const Quantization& choose_input_scale(Case& c, const std::string& name, InputKind kind, int order) {
  return c.quantization.try_emplace(name, input_scale(kind, order, c.dtype_of(name), c.activation))
      .first->second;
}

const Quantization& choose_output_scale(Case& c, const std::string& name, InputKind kind, Range results) {
  if (kind == InputKind::shared_scale) return choose_input_scale(c, name, kind, 0);
  const DType type = c.dtype_of(name);
  if (kind == InputKind::own_zero_points) {
    const Quantization own{input_scale(kind, 0, type, c.activation).scales, zero_point_at(114, type)};
    return c.quantization.try_emplace(name, own).first->second;
  }
  return c.quantization.try_emplace(name, output_scale(kind, type, results)).first->second;
}

Range choose_input_span(Case& c, const std::string& name, InputKind kind, int order) {
  const Quantization& quantization = choose_input_scale(c, name, kind, order);
  const DType type = c.dtype_of(name);
  Range steps{traits(type).lowest - quantization.zero_point, traits(type).highest - quantization.zero_point};
  if (kind == InputKind::small_integers) steps = steps.within({-4, 4});
  return {steps.low * quantization.scale(), steps.high * quantization.scale()};
}

Range range_of(const std::function<double(double, double)>& function, Range first, Range second) {
  constexpr int kPoints = 8;
  Range range{kInfinity, -kInfinity};
  for (int row = 0; row <= kPoints; ++row) {
    for (int column = 0; column <= kPoints; ++column) {
      const double value = function(std::lerp(first.low, first.high, 1.0 * row / kPoints),
                                    std::lerp(second.low, second.high, 1.0 * column / kPoints));
      range = {std::min(range.low, value), std::max(range.high, value)};
    }
  }
  return range;
}

Values quantized_as(const Case& c, std::string_view name, Values values) {
  if (const auto found = c.quantization.find(name); found != c.quantization.end())
    values.quantization = found->second;
  return values;
}

void require_clamping_activation(const Case& c, std::string_view subject) {
  if (c.activation.only_clamps()) return;
  throw CaseError("activation",
                  fmt::format("{} fuses only the relu family (identity, relu, brelu and lu_brelu), not {}",
                              subject, traits(c.activation.type).name));
}

}  // namespace fuselab
