#include "harness/spec/formula/steps.h"

#include <algorithm>
#include <array>

namespace fuselab {
namespace {

// OpenCL's limit for sin and cos.
constexpr double kSineUlps = 4;

Bounded negated(Bounded x) { return {-x.value, x.error}; }

// Each operand may be rounded first. That covers a sum in another order, and a factor that a kernel has
// multiplied into both.
Bounded bounded_add(const StepContext& context, Bounded x, Bounded y) {
  const Arithmetic& arithmetic = context.arithmetic;
  Bounded sum = arithmetic.add(x, y);
  if (sum.error > 0 || !arithmetic.precision().exact_inputs)
    sum.error +=
        arithmetic.unit() * std::max(0.0, std::abs(x.value) + std::abs(y.value) - std::abs(sum.value));
  return sum;
}

// For a function that only rises or only falls. Outside its domain, an end is NaN, and so is the error.
Bounded monotonic(double (*function)(double), Bounded x) {
  const double value = function(x.value);
  if (x.error == 0) return {value, 0};
  const double below = std::abs(function(x.value - x.error) - value);
  const double above = std::abs(function(x.value + x.error) - value);
  return {value, std::isnan(below) || below > above ? below : above};
}

Bounded function_step(const StepContext& context, double (*function)(double), Bounded x, double ulps) {
  return context.arithmetic.inexact(monotonic(function, x), context.arithmetic.relative(ulps));
}

// Kernels scale an argument, as for exp2(x * log2(e)) or to reduce an angle, which rounds it.
Bounded scaled_argument(const StepContext& context, Bounded x) {
  return {x.value, x.error + context.arithmetic.unit() * std::abs(x.value)};
}

Bounded bounded_sine(const StepContext& context, double value, Bounded x) {
  return context.arithmetic.inexact({value, std::min(2.0, scaled_argument(context, x).error)},
                                    context.arithmetic.relative(kSineUlps));
}

Bounded bounded_power(const StepContext& context, Bounded base, Bounded exponent) {
  Bounded result = context.arithmetic.power({base.value, 0}, exponent);
  double moved = 0;
  for (const double end : {base.value - base.error, base.value + base.error}) {
    const Bounded there = base.error == 0 ? result : context.arithmetic.power({end, 0}, exponent);
    if (!is_bounded(there) || (exponent.value < 0 && base.error >= std::abs(base.value)))
      return kOutsideDomain;
    moved = std::max(moved, std::abs(there.value - result.value) + there.error);
  }
  result.error = std::max(result.error, moved);
  return result;
}

Bounded bounded_floor(Bounded x) {
  return monotonic([](double t) { return std::floor(t); }, x);
}

// At a tie, either neighbour is right.
Bounded bounded_round(Bounded x) {
  const double value = std::round(x.value);
  return {value,
          std::max(value - std::ceil(x.value - x.error - 0.5), std::floor(x.value + x.error + 0.5) - value)};
}

Bounded bounded_remainder(const StepContext& context, Bounded x, Bounded y) {
  if (!(std::abs(y.value) > y.error)) return kOutsideDomain;
  const double value = std::fmod(x.value, y.value);
  // As x - y * trunc(x / y), it may also land on the other side of a multiple.
  const double error = scaled_argument(context, x).error * 3 + y.error * std::abs(x.value / y.value);
  const bool may_wrap = std::abs(value) <= error || std::abs(y.value) - std::abs(value) <= error;
  return {value, error + (may_wrap && error > 0 ? std::abs(y.value) : 0)};
}

template <typename Compare>
Bounded bounded_comparison(const StepContext& /*context*/, Bounded x, Bounded y) {
  const double error = x.error + y.error;
  const double distance = x.value - y.value;
  const bool holds = Compare{}(x.value, y.value);
  const bool may_differ = error > 0 && std::abs(distance) <= error &&
                          (Compare{}(distance - error, 0.0) != holds ||
                           Compare{}(distance + error, 0.0) != holds || Compare{}(0.0, 0.0) != holds);
  return {holds ? 1.0 : 0.0, may_differ ? 1.0 : 0.0};
}

struct NamedRule {
  std::string_view name;
  std::size_t operands;
  StepRule rule;
};

using Context = const StepContext&;

constexpr auto kStepRules = std::to_array<NamedRule>({
    {"+", 2, bounded_add},
    {"-", 2, [](Context c, Bounded x, Bounded y) { return bounded_add(c, x, negated(y)); }},
    {"*", 2, [](Context c, Bounded x, Bounded y) { return c.arithmetic.multiply(x, y); }},
    {"/", 2, [](Context c, Bounded x, Bounded y) { return c.arithmetic.divide(x, y); }},
    {"%", 2, bounded_remainder},
    {"==", 2, bounded_comparison<std::equal_to<>>},
    {"!=", 2, bounded_comparison<std::not_equal_to<>>},
    {"<=", 2, bounded_comparison<std::less_equal<>>},
    {">=", 2, bounded_comparison<std::greater_equal<>>},
    {"<", 2, bounded_comparison<std::less<>>},
    {">", 2, bounded_comparison<std::greater<>>},
    {"!", 1, [](Context c, Bounded x, Bounded) { return bounded_comparison<std::equal_to<>>(c, x, {}); }},
    {"-", 1, [](Context, Bounded x, Bounded) { return negated(x); }},
    {"+", 1, [](Context, Bounded x, Bounded) { return x; }},
    {"ceil_div", 2,
     [](Context c, Bounded x, Bounded y) {
       return negated(bounded_floor(negated(c.arithmetic.divide(x, y))));
     }},
    {"floor", 1, [](Context, Bounded x, Bounded) { return bounded_floor(x); }},
    {"round", 1, [](Context, Bounded x, Bounded) { return bounded_round(x); }},
    {"min", 2, [](Context, Bounded x, Bounded y) { return Arithmetic::minimum(x, y); }},
    {"max", 2, [](Context, Bounded x, Bounded y) { return Arithmetic::maximum(x, y); }},
    {"abs", 1, [](Context, Bounded x, Bounded) { return Bounded{std::abs(x.value), x.error}; }},
    {"sqrt", 1,
     [](Context c, Bounded x, Bounded) {
       return function_step(c, std::sqrt, x, c.arithmetic.limits().sqrt);
     }},
    {"rsqrt", 1, [](Context c, Bounded x, Bounded) { return c.arithmetic.inverse_sqrt(x); }},
    {"pow", 2, bounded_power},
    {"exp", 1,
     [](Context c, Bounded x, Bounded) {
       return function_step(c, std::exp, scaled_argument(c, x), c.arithmetic.limits().exp);
     }},
    {"expm1", 1,
     [](Context c, Bounded x, Bounded) {
       return function_step(c, std::expm1, scaled_argument(c, x), c.arithmetic.limits().exp);
     }},
    {"log", 1,
     [](Context c, Bounded x, Bounded) { return function_step(c, std::log, x, c.arithmetic.limits().log); }},
    {"log1p", 1,
     [](Context c, Bounded x,
        Bounded) { return function_step(c, std::log1p, x, c.arithmetic.limits().log); }},
    {"tanh", 1,
     [](Context c, Bounded x,
        Bounded) { return function_step(c, std::tanh, x, c.arithmetic.limits().tanh); }},
    {"erf", 1,
     [](Context c, Bounded x, Bounded) { return function_step(c, std::erf, x, c.arithmetic.limits().erf); }},
    {"sin", 1, [](Context c, Bounded x, Bounded) { return bounded_sine(c, std::sin(x.value), x); }},
    {"cos", 1, [](Context c, Bounded x, Bounded) { return bounded_sine(c, std::cos(x.value), x); }},
    {"activation", 1, [](Context c, Bounded x, Bounded) { return c.activation.apply(x, c.arithmetic); }},
    {"f16", 1, [](Context, Bounded x, Bounded) { return through(x, DType::f16); }},
    {"bf16", 1, [](Context, Bounded x, Bounded) { return through(x, DType::bf16); }},
});

}  // namespace

StepRule rule_of(const Operation& operation) {
  return std::ranges::find_if(kStepRules,
                              [&](const NamedRule& row) {
                                return row.name == operation.name && row.operands == operation.operands;
                              })
      ->rule;
}

Bounded covering(Bounded one, Bounded other) {
  if (!is_bounded(one) || !is_bounded(other)) return kOutsideDomain;
  const double distance = one.value == other.value ? 0 : std::abs(one.value - other.value);
  return {one.value, std::max(one.error, distance + other.error)};
}

Bounded through(Bounded x, DType type) {
  const double magnitude = std::abs(x.value) + x.error;
  if (std::isinf(x.value)) return x;
  if (!(magnitude <= traits(type).highest)) return kOutsideDomain;
  const bool may_flush = std::abs(x.value) - x.error < traits(type).least_normal && magnitude > 0;
  if (x.error == 0 && !may_flush && nearest(x.value, type) == x.value) return x;
  return {x.value, std::max(x.error + spacing(magnitude, type), may_flush ? std::abs(x.value) : 0)};
}

Bounded unusual_step(const Operation& operation, const StepContext& context, Bounded x, Bounded y,
                     Bounded result) {
  if (!is_bounded(x) || !is_bounded(y)) return kOutsideDomain;
  // Frameworks mask with the lowest float. It has not overflowed, though its error reaches past the range.
  if (result.value == traits(DType::f32).lowest && result.value == -context.highest && is_bounded(result))
    return result;
  if (!std::isinf(x.value) && !std::isinf(y.value)) return kOutsideDomain;
  if (std::abs(result.value) + result.error <= context.highest) return result;
  const double value = operation.apply != nullptr ? operation.apply(x.value, y.value) : result.value;
  return std::isnan(value) ? kOutsideDomain : Bounded{value, 0};
}

}  // namespace fuselab
