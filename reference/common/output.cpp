#include "reference/common/output.h"

#include <ranges>

namespace fuselab {
namespace {

// Twice the 8192 ULP that OpenCL allows relaxed float functions, and twice 16 ULP in half.
constexpr double kRelaxedShare = 0x1p-9;
constexpr double kRelaxedHalfShare = 0x1p-5;

}  // namespace

Output::Output(const TensorSpec& spec, const Arithmetic& arithmetic, Piece piece)
    : indices_(piece.of(spec.size())),
      expected_{spec.dtype, std::vector<double>(indices_.size()), std::vector<double>(indices_.size()), {}},
      arithmetic_(arithmetic) {}

void Output::relax(double least_scale) {
  const Precision& precision = arithmetic_.precision();
  if (!precision.relaxed) return;
  const double highest = traits(is_float(expected_.dtype) ? expected_.dtype : DType::f32).highest;
  double scale = least_scale;
  for (const double value : expected_.value) {
    if (std::abs(value) <= highest) scale = std::max(scale, std::abs(value));
  }
  const double allowed = scale * (precision.half_arithmetic ? kRelaxedHalfShare : kRelaxedShare);
  for (double& bound : expected_.bound) bound = std::max(bound, allowed);
}

Output& Output::activate(const Activation& activation, const std::function<bool(std::int64_t)>& selected) {
  natural_scale_ = activation.natural_scale();
  if (activation.type == ActivationType::identity) return *this;
  // A clamp hides the scale at which a sum was computed. A stored input, flushed or not, has no error to
  // relax.
  const auto is_computed = [&](std::int64_t index) {
    return at(index).error > traits(expected_.dtype).least_normal &&
           at(index).error != std::abs(at(index).value);
  };
  if (arithmetic_.precision().relaxed &&
      std::ranges::any_of(std::views::iota(indices_.begin, indices_.end), is_computed))
    relax(0);
  fill([&](std::int64_t index) {
    const Bounded before = at(index);
    if (selected && !selected(index)) return before;
    // No float kernel can carry such a value into the activation.
    const bool lost = std::isfinite(before.value) && std::abs(before.value) > traits(DType::f32).highest;
    return lost ? kOutsideDomain : activation.apply(before, arithmetic_);
  });
  return *this;
}

Expected Output::finish(const Case& c, std::string_view name) {
  relax(natural_scale_);
  const DType type = expected_.dtype;
  const Quantization* quantization =
      is_quantized(type) && indices_.size() > 0 ? &c.quantization.find(name)->second : nullptr;
  fill([&](std::int64_t index) {
    Bounded result = at(index);
    if (std::isnan(result.value) || std::isnan(result.error) ||
        (result.error == kInfinity && std::isfinite(result.value)))
      return kOutsideDomain;
    if (quantization == nullptr)
      return std::isinf(result.value) ? Bounded{result.value, 0} : arithmetic_.stored(result, type);
    const Bounded steps = arithmetic_.divide(result, {quantization->scale(), 0});
    result = arithmetic_.add(steps, {static_cast<double>(quantization->zero_point), 0});
    result =
        Arithmetic::minimum(Arithmetic::maximum(result, {traits(type).lowest, 0}), {traits(type).highest, 0});
    return Bounded{result.value, result.error + 0.5};
  });
  return as_set();
}

}  // namespace fuselab
