#include "harness/spec/shape_formula.h"

#include <fmt/format.h>

#include <numeric>

namespace fuselab {
namespace {

bool is_finite(const Range& range) { return std::isfinite(range.low) && std::isfinite(range.high); }

std::optional<std::size_t> only_operand_that_counts(std::string_view name, const Formulas& operands) {
  const ShapeFormula& first = operands.front();
  const ShapeFormula& last = operands.back();
  const auto is = [](const ShapeFormula& formula, double value) {
    return formula.range == Range{value, value};
  };
  if (name == "floor" || (name == "ceil_div" && is(last, 1)))
    return first.is_whole ? std::optional(0) : std::nullopt;
  if (operands.size() != 2) return std::nullopt;
  if (((name == "*" || name == "/") && is(last, 1)) || ((name == "+" || name == "-") && is(last, 0)))
    return 0;
  if ((name == "*" && is(first, 1)) || (name == "+" && is(first, 0))) return 1;
  if ((name == "max" || name == "min") && is_finite(first.range) && is_finite(last.range)) {
    if (first.range.low >= last.range.high) return name == "max" ? 0 : 1;
    if (last.range.low >= first.range.high) return name == "max" ? 1 : 0;
  }
  return std::nullopt;
}

}  // namespace

Range range_of_result(const Operation& operation, Range first, Range last, bool are_whole) {
  const Range unknown = operation.result == Operation::Result::truth ? Range{0, 1} : Range{};
  if (!is_finite(first) || !is_finite(last)) return unknown;
  if (operation.name == "?") return {std::min(first.low, last.low), std::max(first.high, last.high)};
  if (operation.name == "%")
    return first.low >= 0 && last.low > 0 ? Range{0, last.high - (are_whole ? 1 : 0)} : unknown;
  const bool divides = operation.name == "/" || operation.name == "ceil_div";
  const bool is_function =
      operation.form == Operation::Form::call && operation.result == Operation::Result::real;
  const bool is_monotonic = operation.apply != nullptr && !is_function && operation.name != "==" &&
                            operation.name != "!=" && operation.name != "!" && operation.name != "abs";
  // The extremes of a monotonic operation lie at the corners.
  if (!is_monotonic || (divides && last.holds(0))) return unknown;
  const auto [low, high] =
      std::minmax({operation.apply(first.low, last.low), operation.apply(first.low, last.high),
                   operation.apply(first.high, last.low), operation.apply(first.high, last.high)});
  return {low, high};
}

ShapeFormula::ShapeFormula(double value)
    : term{.symbol = {.value = value}}, range{value, value}, is_whole(std::fmod(value, 1) == 0) {}

ShapeFormula::ShapeFormula(std::string_view name, std::vector<ShapeFormula> operands) {
  const Operation& operation = operation_named(name, operands.size());
  const bool is_open_choice = operands.size() == 3 && !is_finite(operands[0].range);
  range = range_of_result(operation, is_open_choice ? Range{} : operands[operands.size() == 3 ? 1 : 0].range,
                          operands.back().range, std::ranges::all_of(operands, &ShapeFormula::is_whole));
  is_whole = is_finite(range) && operation.result != Operation::Result::real &&
             (operation.result != Operation::Result::whole_if_operands_are ||
              std::ranges::all_of(operands, &ShapeFormula::is_whole));
  if (const std::optional<std::size_t> kept = only_operand_that_counts(name, operands)) {
    *this = std::move(operands[*kept]);
    return;
  }
  term.operation = &operation;
  for (ShapeFormula& operand : operands) term.operands.push_back(std::move(operand.term));
  if (range.low == range.high || std::ranges::all_of(term.operands, &Term::is_constant))
    *this = range.low == range.high ? range.low : term.evaluate({});
}

ShapeFormula ShapeFormula::of(const Term& term,
                              const std::function<ShapeFormula(const Symbol&)>& formula_of) {
  if (term.operation == nullptr) return term.is_constant() ? term.symbol.value : formula_of(term.symbol);
  Formulas operands{of(term.operands[0], formula_of)};
  if (term.operation->is_lazy() && operands[0].term.is_constant()) {
    const bool holds = operands[0].term.symbol.value != 0;
    if (term.operation->name == "?") return of(term.operands[holds ? 1 : 2], formula_of);
    return (holds == (term.operation->name == "&&") ? of(term.operands[1], formula_of) : operands[0]).truth();
  }
  while (operands.size() < term.operands.size())
    operands.push_back(of(term.operands[operands.size()], formula_of));
  return {term.operation->name, std::move(operands)};
}

std::string ShapeFormula::text() const {
  return term.print([](const Symbol& symbol) {
    // Only the extents are ever stored.
    return symbol.kind == Symbol::Kind::variable
               ? fmt::format("s{}", symbol.index)
               : fmt::format("open{}_{}_{}", static_cast<int>(symbol.kind), symbol.index, symbol.dimension);
  });
}

ShapeFormula ShapeFormula::truth() const { return term.is_truth() ? *this : ShapeFormula("!=", {*this, 0}); }

ShapeFormula ShapeFormula::holds() const {
  return is_whole || term.is_truth() ? truth() : ShapeFormula(">", {ShapeFormula("abs", {*this}), 0});
}

ShapeFormula ShapeFormula::whole_within(Range limits) const {
  if (term.is_constant()) return *this;
  ShapeFormula known = *this;
  known.range = range.within(limits);
  known.is_whole = true;
  return known;
}

ShapeFormula product_of(std::span<const ShapeFormula> factors) {
  return std::accumulate(factors.begin(), factors.end(), ShapeFormula(1), std::multiplies());
}

void Conditions::require(const ShapeFormula& truth) {
  if (truth.range.low != 1) terms_.try_emplace(truth.text(), truth);
}

void Conditions::require_whole(const ShapeFormula& value, Range limits) {
  if (!value.is_whole) require({"==", {value % 1, 0}});
  require({">=", {value, limits.low}});
  if (limits.high < kInfinity) require({"<=", {value, limits.high}});
}

}  // namespace fuselab
