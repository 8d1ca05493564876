#include "harness/spec/shape_formula.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

bool is_finite(const Range& range) { return std::isfinite(range.low) && std::isfinite(range.high); }

// Interval arithmetic.
Range range_of_result(const Operation& operation, const std::vector<ShapeFormula>& operands) {
  const Range unknown = operation.result == Operation::Result::truth ? Range{0, 1} : Range{};
  if (!std::ranges::all_of(operands, is_finite, &ShapeFormula::range)) return unknown;
  const Range first = operands[operands.size() == 3 ? 1 : 0].range;
  const Range last = operands.back().range;
  if (operation.name == "?") return {std::min(first.low, last.low), std::max(first.high, last.high)};
  if (operation.name == "%") return first.low >= 0 && last.low > 0 ? Range{0, last.high} : unknown;
  const bool divides = operation.name == "/" || operation.name == "ceil_div";
  const bool is_function =
      operation.form == Operation::Form::call && operation.result == Operation::Result::real;
  const bool is_monotonic =
      operation.apply != nullptr && !is_function && !contains({"==", "!=", "!", "abs"}, operation.name);
  // The extremes of a monotonic operation lie at the corners.
  if (!is_monotonic || (divides && last.holds(0))) return unknown;
  const auto [low, high] =
      std::minmax({operation.apply(first.low, last.low), operation.apply(first.low, last.high),
                   operation.apply(first.high, last.low), operation.apply(first.high, last.high)});
  return {low, high};
}

}  // namespace

ShapeFormula::ShapeFormula(double value)
    : term{.symbol = {.value = value}}, range{value, value}, is_whole(std::fmod(value, 1) == 0) {}

ShapeFormula::ShapeFormula(std::string_view name, std::vector<ShapeFormula> operands) {
  const Operation& operation = operation_named(name, operands.size());
  range = range_of_result(operation, operands);
  is_whole = is_finite(range) && operation.result != Operation::Result::real &&
             (operation.result != Operation::Result::whole_if_operands_are ||
              std::ranges::all_of(operands, &ShapeFormula::is_whole));
  const auto last_is = [&](double value) { return operands.back().range == Range{value, value}; };
  if (((name == "*" || name == "/") && last_is(1)) || (name == "+" && last_is(0)) ||
      (name == "floor" && operands.front().is_whole)) {
    *this = std::move(operands.front());
    return;
  }
  term.operation = &operation;
  for (ShapeFormula& operand : operands) term.operands.push_back(std::move(operand.term));
  if (range.low == range.high || std::ranges::all_of(term.operands, &Term::is_constant))
    *this = range.low == range.high ? range.low : term.evaluate({});
}

ShapeFormula ShapeFormula::extent(std::size_t axis) {
  ShapeFormula formula(1);
  formula.term.symbol = {Symbol::Kind::variable, axis};
  formula.range.high = kMostElements;
  return formula;
}

double ShapeFormula::at(const Shape& shape) const {
  return term.evaluate([&](const Symbol& symbol) { return static_cast<double>(shape[symbol.index]); });
}

std::string ShapeFormula::text() const {
  return term.print([](const Symbol& symbol) { return fmt::format("s{}", symbol.index); });
}

ShapeFormula ShapeFormula::truth() const { return term.is_truth() ? *this : ShapeFormula("!=", {*this, 0}); }

}  // namespace fuselab
