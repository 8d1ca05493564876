#include "reference/common/activation_function.h"

#include <numbers>

namespace fuselab {
namespace {

using enum ActivationType;

double logistic_of(double x) { return 1 / (1 + std::exp(-x)); }

// gelu_tanh is x * logistic(kGeluGain * (x + kGeluCubic * x^3)), and the gain is 2 * sqrt(2 / pi).
constexpr double kGeluGain = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

Bounded clamped_to(Bounded x, double top) {
  return Arithmetic::minimum(Arithmetic::maximum(x, {}), {top, 0});
}

// How far `function` moves when its argument is off by its error.
template <typename Function>
Bounded carried(Bounded x, const Function& function) {
  const double value = function(x.value);
  if (x.error == 0) return {value, 0};
  return {value, std::max(std::abs(function(x.value + x.error) - value),
                          std::abs(function(x.value - x.error) - value))};
}

// The larger error of two usual forms: 1 / (1 + e^-x), and (1 + tanh(x / 2)) / 2.
Bounded bounded_logistic(Bounded x, const Arithmetic& arithmetic) {
  const UlpLimits& limits = arithmetic.limits();
  const Bounded result = carried(x, logistic_of);
  const double quotient =
      arithmetic.relative(limits.exp * (1 - result.value) + limits.divide) + arithmetic.unit();
  const double through_tanh = limits.tanh * arithmetic.unit() / 2;
  return either(arithmetic.inexact(result, quotient),
                arithmetic.inexact({result.value, result.error + through_tanh}, arithmetic.unit()));
}

// The error of ln(1 + e^x) as written, which is larger than that of the forms that avoid overflow.
Bounded bounded_softplus(Bounded x, const Activation& softplus, const Arithmetic& arithmetic) {
  Bounded result = carried(x, softplus);
  result.error += arithmetic.relative(arithmetic.limits().exp) * logistic_of(x.value) + arithmetic.unit();
  return arithmetic.inexact(result, arithmetic.relative(arithmetic.limits().log));
}

Bounded bounded_gelu(Bounded x, const Arithmetic& arithmetic) {
  const Bounded argument =
      arithmetic.multiply(x, arithmetic.inexact({1 / std::numbers::sqrt2, 0}, arithmetic.unit()));
  Bounded factor = carried(argument, [](double t) { return std::erfc(-t); });
  // The factor is 1 + erf, or comes from erfc, as in most rational forms. Near 0, erfc has the larger error.
  const double erf = std::abs(factor.value - 1);
  factor.error += arithmetic.relative(arithmetic.limits().erf) * std::max(erf, 1 - erf);
  return arithmetic.multiply(arithmetic.multiply(x, {0.5, 0}), arithmetic.inexact(factor, arithmetic.unit()));
}

// Both terms have one sign, so no other order of the steps has a larger error.
Bounded bounded_gelu_tanh(Bounded x, const Arithmetic& arithmetic) {
  const Bounded cube = arithmetic.inexact(carried(x, [](double t) { return t * t * t; }),
                                          arithmetic.relative(arithmetic.limits().pow));
  const Bounded sum = arithmetic.add(x, arithmetic.multiply(arithmetic.constant(kGeluCubic), cube));
  const Bounded argument =
      arithmetic.multiply(arithmetic.constant(kGeluGain), arithmetic.inexact(sum, arithmetic.unit()));
  return arithmetic.multiply(x, bounded_logistic(argument, arithmetic));
}

// As written, or as (x + b / a) / (1 / a), which for a = 1 / 6 and b = 1 / 2 is relu6(x + 3) / 6.
Bounded bounded_hard_sigmoid(Bounded x, double a, double b, const Arithmetic& arithmetic) {
  const Bounded line = arithmetic.add(arithmetic.multiply(arithmetic.constant(a), x), arithmetic.constant(b));
  if (a == 0) return clamped_to(line, 1);
  const Bounded quotient =
      arithmetic.divide(arithmetic.add(x, arithmetic.constant(b / a)), arithmetic.constant(1 / a));
  return clamped_to(std::isfinite(quotient.error) ? either(line, quotient) : line, 1);
}

Bounded bounded_hard_swish(Bounded x, const Arithmetic& arithmetic) {
  const Bounded as_written =
      arithmetic.divide(arithmetic.multiply(x, clamped_to(arithmetic.add(x, {3, 0}), 6)), {6, 0});
  const Bounded shifted = arithmetic.add(arithmetic.divide(x, {6, 0}), {0.5, 0});
  return either(as_written, arithmetic.multiply(x, clamped_to(shifted, 1)));
}

// `below` is the formula for negative x, evaluated at min(x, 0).
Bounded joined_at_zero(Bounded x, Bounded below) {
  if (x.value - x.error > 0) return x;
  if (x.value + x.error < 0) return below;
  return {x.value > 0 ? x.value : below.value, x.error + below.error};
}

}  // namespace

bool Activation::only_clamps() const {
  return type == identity || type == relu || type == brelu || type == lu_brelu;
}

Range Activation::clamp() const {
  if (type == relu) return {0, kInfinity};
  if (type == brelu) return {0, a};
  if (type == lu_brelu) return {b, a};
  return {};
}

double Activation::operator()(double x) const {
  switch (type) {
    case logistic:
      return logistic_of(x);
    case tanh:
      return a * std::tanh(b * x);
    case lrelu:
      return x > 0 ? x : a * x;
    case srelu:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case abs:
      return std::abs(x);
    case square:
      return x * x;
    case sqrt:
      return std::sqrt(x);
    case linear:
      return a * x + b;
    case elu:
      return x >= 0 ? x : a * std::expm1(x);
    case hard_swish:
      return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case swish:
      return x * logistic_of(a * x);
    case gelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case gelu_tanh:
      return x * logistic_of(kGeluGain * (x + kGeluCubic * x * x * x));
    case hard_sigmoid:
      return std::clamp(a * x + b, 0.0, 1.0);
    default:
      return std::clamp(x, clamp().low, clamp().high);
  }
}

Bounded Activation::apply(Bounded x, const Arithmetic& arithmetic) const {
  if (std::isnan(x.value) || !(x.error < kInfinity)) return kOutsideDomain;
  if (type == identity) return x;
  const UlpLimits& limits = arithmetic.limits();
  const auto constant_a = [&] { return arithmetic.constant(a); };
  const auto constant_b = [&] { return arithmetic.constant(b); };
  switch (type) {
    case relu:
      return Arithmetic::maximum(x, {});
    case brelu:
    case lu_brelu:
      return Arithmetic::minimum(Arithmetic::maximum(x, arithmetic.constant(clamp().low)), constant_a());
    case logistic:
      return bounded_logistic(x, arithmetic);
    case tanh: {
      const Bounded inner =
          carried(arithmetic.multiply(constant_b(), x), [](double t) { return std::tanh(t); });
      return arithmetic.multiply(constant_a(), arithmetic.inexact(inner, arithmetic.relative(limits.tanh)));
    }
    case lrelu:
      return joined_at_zero(x, arithmetic.multiply(constant_a(), Arithmetic::minimum(x, {})));
    case srelu:
      return bounded_softplus(x, *this, arithmetic);
    case abs:
      return {std::abs(x.value), x.error};
    case square:
      return arithmetic.multiply(x, x);
    case sqrt:
      if (x.value - x.error < 0) return kOutsideDomain;
      return arithmetic.inexact(carried(x, *this), arithmetic.relative(limits.sqrt));
    case linear:
      return arithmetic.add(arithmetic.multiply(constant_a(), x), constant_b());
    case elu: {
      Bounded less_one = carried(Arithmetic::minimum(x, {}), [](double t) { return std::expm1(t); });
      less_one.error += arithmetic.relative(limits.exp) * (less_one.value + 1);
      return joined_at_zero(
          x, arithmetic.multiply(constant_a(), arithmetic.inexact(less_one, arithmetic.unit())));
    }
    case hard_swish:
      return bounded_hard_swish(x, arithmetic);
    case swish:
      return arithmetic.multiply(x, bounded_logistic(arithmetic.multiply(constant_a(), x), arithmetic));
    case gelu_tanh:
      return bounded_gelu_tanh(x, arithmetic);
    case hard_sigmoid:
      return bounded_hard_sigmoid(x, a, b, arithmetic);
    default:
      return bounded_gelu(x, arithmetic);
  }
}

double Activation::natural_scale() const {
  if (type == tanh || type == elu) return std::abs(a);
  return type == logistic || type == srelu || type == swish || type == gelu || type == gelu_tanh ? 1 : 0;
}

Bounded bounded_prelu(Bounded x, Bounded slope, const Arithmetic& arithmetic) {
  const Bounded below = arithmetic.multiply(Arithmetic::minimum(x, {}), slope);
  const Bounded above = Arithmetic::maximum(x, {});
  return {above.value + below.value, above.error + below.error};
}

}  // namespace fuselab
