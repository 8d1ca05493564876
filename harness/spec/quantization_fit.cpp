#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

enum class Plainer : std::uint8_t {
  as_chosen,
  symmetric_weights,
  one_zero_point,
  one_scale,
  all_symmetric,
  all_zero,
  count
};

Case completed(const Case& open, InputKind kind, Plainer plainer) {
  Case c = open;
  if (!is_quantized(c.dtype)) return c;
  c.op->choose_quantization(c, kind);
  const auto middle = [&](const std::string& name) {
    return static_cast<std::int32_t>(traits(c.dtype_of(name)).lowest) + 128;
  };
  const std::string& first_name = c.op->info().tensors.front().name;
  const Quantization first = c.quantization.at(first_name);
  for (auto& [name, quantization] : c.quantization) {
    const bool is_weights = c.op->info().tensors[c.op->tensor_index(name)].role == Role::coefficients;
    if (open.quantization.contains(name) || plainer == Plainer::as_chosen || (is_weights && c.per_channel))
      continue;
    if (plainer == Plainer::all_zero) {
      quantization.zero_point = 0;
    } else if (is_weights || plainer == Plainer::all_symmetric) {
      quantization.zero_point = middle(name);
    } else if (plainer == Plainer::one_zero_point || plainer == Plainer::one_scale) {
      quantization.zero_point = first.zero_point - middle(first_name) + middle(name);
      if (plainer == Plainer::one_scale) quantization.scales = first.scales;
    }
  }
  return c;
}

}  // namespace

const std::vector<InputKind>& input_kinds(DType type) {
  using enum InputKind;
  static const std::vector<InputKind> plain{ordinary, wide, edges, small_integers, one_sign};
  static const std::vector<InputKind> quantized{ordinary, wide,         edges,      small_integers,
                                                one_sign, shared_scale, saturating, own_zero_points};
  return is_quantized(type) ? quantized : plain;
}

std::vector<InputKind> input_kinds(const Case& c) {
  using enum InputKind;
  std::vector<InputKind> kinds = input_kinds(c.dtype);
  if (is_quantized(c.dtype)) kinds.insert(kinds.end(), {tiny_scales, huge_scales});
  if (!is_float(c.dtype)) return kinds;
  // A formula's factors may be multiplied in any order, so its inputs stay far above a float's subnormals.
  if (!c.op->info().is_formula() || std::ranges::count(c.op->tensors(c), DType::f16, &TensorSpec::dtype) > 0)
    kinds.push_back(subnormal);
  if (c.op->longest_sum(c) > kLongSum) kinds.push_back(sparse);
  if (c.op->info().reduces)
    kinds.insert(kinds.end(), {offset_rows, constant_rows, negative_rows, dominant_element, scaled_rows});
  return kinds;
}

const ResolvedCase* QuantizationFit::for_variant(const Variant& variant) {
  constexpr auto kPlainers = static_cast<std::size_t>(Plainer::count);
  const std::size_t varied = vary_ && !stated_.quantization.empty() ? kPlainers : 0;
  for (std::size_t choice = 0; choice < (is_quantized(stated_.dtype) ? varied + kPlainers : 1); ++choice) {
    if (choice == choices_.size()) {
      Case open = stated_;
      if (choice < varied) open.quantization.clear();
      choices_.emplace_back(completed(open, kind_, static_cast<Plainer>(choice % kPlainers)));
    }
    if (Binding(variant, choices_[choice]).broken_requirement() == nullptr) return &choices_[choice];
  }
  return nullptr;
}

}  // namespace fuselab
