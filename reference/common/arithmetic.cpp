#include "reference/common/arithmetic.h"

namespace fuselab {
namespace {

constexpr UlpLimits kFloatLimits{3, 3, 5, 3, 2, 2.5, 16, 16};
constexpr UlpLimits kHalfLimits{2, 2, 2, 1.5, 1, 1, 4, 4};
constexpr double kLongestHalfSum = 64;

Bounded round_in(Bounded result, double relative_error, DType type) {
  const double magnitude = std::abs(result.value);
  if (std::isinf(magnitude)) return result;
  double error = result.error + relative_error * (magnitude + result.error);
  if (magnitude - error < traits(type).least_normal && magnitude + error > 0) {
    error = std::max(error + spacing(0, type), magnitude);
  }
  return {result.value, error};
}

Bounded flushable(double value, DType type) {
  return {value, std::abs(value) < traits(type).least_normal ? std::abs(value) : 0};
}

}  // namespace

Arithmetic::Arithmetic(const Precision& precision)
    : precision_(precision),
      working_(precision.half_arithmetic ? DType::f16 : DType::f32),
      unit_(traits(working_).epsilon),
      limits_(precision.half_arithmetic ? kHalfLimits : kFloatLimits) {}

Bounded Arithmetic::input(double stored, DType type) const {
  return narrows(type) ? constant(stored) : flushable(stored, type);
}

Bounded Arithmetic::constant(double value) const {
  if (nearest(value, working_) == value) return flushable(value, working_);
  return inexact({value, 0}, unit_);
}

Bounded Arithmetic::inexact(Bounded result, double relative_error) const {
  return round_in(result, relative_error, working_);
}

Bounded Arithmetic::rounded(Bounded result) const {
  if (precision_.exact_inputs && result.error == 0 && nearest(result.value, working_) == result.value) {
    return flushable(result.value, working_);
  }
  return inexact(result, unit_);
}

Bounded Arithmetic::stored(Bounded result, DType type) const {
  if (result.error == 0 && nearest(result.value, type) == result.value) return flushable(result.value, type);
  const bool already_rounded = type == working_ && result.error > 0;
  return round_in(result, already_rounded ? 0 : traits(type).epsilon, type);
}

Bounded Arithmetic::add(Bounded left, Bounded right) const {
  const double sum = left.value + right.value;
  // Double precision itself drops an addend that is far smaller than the other.
  const bool dropped = sum - left.value != right.value || sum - right.value != left.value;
  const Bounded result{sum, left.error + right.error};
  return dropped ? inexact(result, unit_) : rounded(result);
}

Bounded Arithmetic::multiply(Bounded left, Bounded right) const {
  if (std::isinf(left.value) || std::isinf(right.value)) return {left.value * right.value, 0};
  return rounded(exact_product(left, right));
}

Bounded Arithmetic::divide(Bounded left, Bounded right) const {
  const double least_divisor = std::abs(right.value) - right.error;
  if (!(least_divisor > 0)) return kOutsideDomain;
  const double quotient = left.value / right.value;
  const Bounded direct = inexact({quotient, (left.error + std::abs(quotient) * right.error) / least_divisor},
                                 relative(limits_.divide));
  const Bounded reciprocal = inexact({1 / right.value, right.error / (least_divisor * std::abs(right.value))},
                                     relative(limits_.divide));
  return either(direct, multiply(left, reciprocal));
}

Bounded Arithmetic::power(Bounded base, Bounded exponent) const {
  const double value = std::pow(base.value, exponent.value);
  if (std::isnan(value) || base.error > 0) return kOutsideDomain;
  if (exponent.value == 0 && exponent.error == 0 && base.value == 0)
    return inexact({1}, relative(limits_.pow));
  if (base.value == 0) return exponent.value > exponent.error ? Bounded{} : kOutsideDomain;
  // The usual second form, exp(b * log(a)), magnifies the error of its argument.
  const double logarithm = std::abs(std::log(std::abs(base.value)));
  const double through_exp =
      logarithm * std::abs(exponent.value) * (relative(limits_.log) + unit_) + relative(limits_.exp);
  return inexact({value, std::abs(value) * logarithm * exponent.error},
                 std::max(relative(limits_.pow), through_exp));
}

Bounded Arithmetic::inverse_sqrt(Bounded operand) const {
  if (!(operand.value - operand.error > 0)) return kOutsideDomain;
  const double value = 1 / std::sqrt(operand.value);
  return inexact({value, 1 / std::sqrt(operand.value - operand.error) - value},
                 relative(std::max(limits_.rsqrt, limits_.sqrt + limits_.divide)));
}

Bounded Arithmetic::minimum(Bounded left, Bounded right) {
  const Bounded negated = maximum({-left.value, left.error}, {-right.value, right.error});
  return {-negated.value, negated.error};
}

Bounded Arithmetic::maximum(Bounded left, Bounded right) {
  if (std::isnan(left.value) || std::isnan(right.value)) return kOutsideDomain;
  if (left.value < right.value) std::swap(left, right);
  const double overtaken = right.error > 0 ? right.error - (left.value - right.value) : 0;
  return {left.value, std::max(left.error, overtaken)};
}

double Arithmetic::sum_error(double terms) const {
  // One rounding for the products, and one for each addition that a term passes through.
  const double in_half =
      precision_.half_arithmetic || precision_.half_sums ? std::min(terms, kLongestHalfSum + 1) : 0;
  return terms * traits(DType::f32).epsilon + in_half * traits(DType::f16).epsilon;
}

Sum Arithmetic::sum(DType left, DType right) const {
  Sum sum;
  sum.least_left_ = std::max(traits(left).least_normal, least_normal());
  sum.least_right_ = std::max(traits(right).least_normal, least_normal());
  sum.conversions_ = (narrows(left) ? 1 : 0) + (narrows(right) ? 1 : 0);
  return sum;
}

Bounded Arithmetic::total_in_half(const Sum& sum, double grid) const {
  const DTypeTraits& half = traits(DType::f16);
  // In any order, a partial sum lies between the total of the negative terms and that of the positive ones.
  const double largest = (sum.magnitude_ + std::abs(sum.value_)) / 2;
  const bool on_grid = precision_.exact_inputs && sum.error_ == 0 && grid >= half.least_normal;
  if (on_grid && largest <= std::min(grid * 2 / half.epsilon, half.highest)) return {sum.value_, 0};
  // Adding zero is exact, and a term's factors are rounded too. A short sum may be factored in other ways.
  const double roundings = std::max(static_cast<double>(sum.nonzero_terms_) + 2,
                                    std::min(static_cast<double>(sum.terms_), kLongestHalfSum + 1));
  const double error = roundings * (half.epsilon * sum.magnitude_ + half.least_normal) + sum.error_;
  // Such a sum may overflow on its way, and then nothing is promised.
  if (largest + std::min(error, largest) > half.highest) return {sum.value_, kInfinity};
  return {sum.value_, error};
}

double Arithmetic::roundings_of(const Sum& sum) const {
  const auto terms = static_cast<double>(sum.terms_);
  if (sum.terms_ <= kLongSum || precision_.sums == SumModel::worst_case) return terms;
  if (precision_.sums == SumModel::typical)
    return std::abs(sum.value_) <= sum.magnitude_ / 2 ? std::sqrt(terms) : terms;
  // The root is for a running mean or a shifted sum, which round at the zeros too.
  return std::min(
      terms, std::max(static_cast<double>(sum.nonzero_terms_), kLongestHalfSum + 1) + 2 * std::sqrt(terms));
}

Bounded Arithmetic::total(const Sum& sum, double grid) const {
  if (precision_.half_sums) return total_in_half(sum, grid);
  const auto terms = static_cast<double>(sum.terms_);
  const bool on_grid = precision_.exact_inputs && sum.error_ == 0 && grid >= least_normal();
  if (on_grid && sum.magnitude_ <= grid * 2 / unit_) return {sum.value_, 0};
  const double relative_error = sum_error(roundings_of(sum)) + sum.conversions_ * unit_;
  // Normal terms of one sign have no subnormal partial sum. A short sum may be factored into differences.
  const bool only_grows = terms > 2 * kLongestHalfSum && std::abs(sum.value_) == sum.magnitude_ &&
                          sum.smallest_ >= 2 * least_normal();
  const double underflow = on_grid || only_grows ? 0 : terms * least_normal();
  return {sum.value_, relative_error * sum.magnitude_ + sum.error_ + underflow};
}

}  // namespace fuselab
