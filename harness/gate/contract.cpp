#include "harness/gate/contract.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

// An error over this share of a value, or over this many steps of a quantized one, is not imprecision.
constexpr double kImpreciseShare = 0x1p-4;
constexpr double kImpreciseSteps = 2;
// Small integer inputs give no smaller term.
constexpr double kLeastExactTerm = 0x1p-10;
constexpr double kContractMargin = 1.1;
// `abs` says nothing of small results, so it is preferred only where it is this much tighter at 1.
constexpr double kWeightOfAbs = 16;

// The median of the magnitudes that are finite and not zero.
double typical_magnitude(std::vector<double> values) {
  std::erase_if(values, [](double value) { return value == 0 || !std::isfinite(value); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle, {}, [](double value) { return std::abs(value); });
  return std::abs(*middle);
}

}  // namespace

bool is_imprecise(const TestVector& test, const std::vector<Tensor>& outputs) {
  const Case& c = test.resolved.c;
  // One lost term changes a long sum only a little.
  const double share = kImpreciseShare / std::sqrt(static_cast<double>(c.op->longest_sum(c)));
  const bool is_exact_sum = test.kind == InputKind::small_integers && c.op->longest_sum(c) > 1;
  bool is_wrong = false;
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const Expected& expected = test.tensors().outputs[output];
    // A result that is small through cancellation has the error of the values that cancelled.
    const double scale = std::max(typical_magnitude(expected.value), c.activation.natural_scale());
    for (std::int64_t index = 0; index < std::min(expected.size(), outputs[output].size()); ++index) {
      const double actual = outputs[output][index];
      const double value = expected.value[index];
      if (expected.accepts(index, actual)) continue;
      const double near = is_float(expected.dtype)       ? share * std::max(std::abs(value), scale)
                          : is_quantized(expected.dtype) ? kImpreciseSteps
                                                         : 0;
      if (!std::isfinite(value) || !(std::abs(actual - value) <= near)) return false;
      if (is_exact_sum && expected.bound[index] == 0 && std::abs(actual - value) >= kLeastExactTerm)
        return false;
      is_wrong = true;
    }
  }
  return is_wrong;
}

bool ContractFit::add(const TestVector& test, const std::vector<Tensor>& outputs) {
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const Expected& expected = test.tensors().outputs[output];
    const DType type = expected.dtype;
    const double most_ulps = is_float(type) ? kImpreciseShare / traits(type).epsilon : kImpreciseSteps;
    epsilon_ = std::max(epsilon_, traits(type).epsilon);
    for (std::int64_t index = 0; takes_contract(type) && index < outputs[output].size(); ++index) {
      const double actual = outputs[output][index];
      const double value = expected.value[index];
      if (expected.bound[index] == kInfinity || expected.is_fixed_point(index, actual) ||
          (test.kind == InputKind::subnormal && expected.accepts(index, actual)) ||
          is_acceptable(actual, value, Accuracy{}.bound(value, type), type))
        continue;
      const double error = std::abs(actual - value);
      const double ulps = error / spacing(value, type);
      if (!(ulps <= most_ulps || error <= kImpreciseShare)) return false;
      Accuracy& entry =
          ulps > most_ulps ? largest_.back()
                           : largest_.at(static_cast<std::size_t>(std::ceil(std::log2(std::max(ulps, 1.0)))));
      entry = {std::max(entry.ulp, ulps), std::max(entry.abs, error)};
    }
  }
  return true;
}

Accuracy ContractFit::contract() const {
  const auto cost = [&](const Accuracy& limits) { return limits.ulp * epsilon_ + kWeightOfAbs * limits.abs; };
  Accuracy best{0, kInfinity};
  // The entries before `cut` are covered in ULP, and the others by `abs`.
  for (std::size_t cut = 1; cut < largest_.size(); ++cut) {
    Accuracy limits;
    for (std::size_t entry = 0; entry < largest_.size(); ++entry) {
      if (entry < cut) limits.ulp = std::max(limits.ulp, largest_.at(entry).ulp);
      if (entry >= cut) limits.abs = std::max(limits.abs, largest_.at(entry).abs);
    }
    if (cost(limits) < cost(best)) best = limits;
  }
  // Two digits lose less than the margin adds.
  const auto stated = [](double limit) { return std::stod(fmt::format("{:.2g}", kContractMargin * limit)); };
  return {std::ceil(stated(best.ulp)), stated(best.abs)};
}

}  // namespace fuselab
