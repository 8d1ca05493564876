#pragma once

#include "harness/spec/term.h"

namespace fuselab {

// Interval arithmetic, on the first operand and the last. For `?`, these are its two choices.
Range range_of_result(const Operation& operation, Range first, Range last, bool are_whole = false);

// An expression over the extents s0, s1 and so on of a case, with what is known of its value for all
// extents. What is known decides comparisons early, which keeps stored conditions short.
struct ShapeFormula {
  // A constant.
  ShapeFormula(double value);
  // The operation of this name. Formulas are simplified as they are built.
  ShapeFormula(std::string_view name, std::vector<ShapeFormula> operands);
  // A value that is left open.
  ShapeFormula(const Symbol& symbol, Range limits, bool whole = true)
      : term{.symbol = symbol}, range(limits), is_whole(whole) {}
  // The term, with a formula for each of its symbols.
  static ShapeFormula of(const Term& term, const std::function<ShapeFormula(const Symbol&)>& formula_of);

  std::string text() const;
  // 1 where the value is not 0, as a condition takes it.
  ShapeFormula truth() const;
  // The same for an entry of `requires`, where NaN is no truth.
  ShapeFormula holds() const;
  // For a value that is known, or required elsewhere, to be whole and within the limits.
  ShapeFormula whole_within(Range limits) const;

  Term term;
  // Not finite where the value may be infinite or NaN.
  Range range;
  bool is_whole = false;
};

inline ShapeFormula operator+(const ShapeFormula& x, const ShapeFormula& y) { return {"+", {x, y}}; }
inline ShapeFormula operator-(const ShapeFormula& x, const ShapeFormula& y) { return {"-", {x, y}}; }
inline ShapeFormula operator*(const ShapeFormula& x, const ShapeFormula& y) { return {"*", {x, y}}; }
inline ShapeFormula operator%(const ShapeFormula& x, const ShapeFormula& y) { return {"%", {x, y}}; }
inline ShapeFormula floor_div(const ShapeFormula& x, const ShapeFormula& y) {
  return {"floor", {ShapeFormula("/", {x, y})}};
}

using Formulas = std::vector<ShapeFormula>;

ShapeFormula product_of(std::span<const ShapeFormula> factors);

// Truths that must all hold. Those that always do are left out.
class Conditions {
 public:
  void require(const ShapeFormula& truth);
  void require_whole(const ShapeFormula& value, Range limits);
  // By their text.
  const std::map<std::string, ShapeFormula>& terms() const { return terms_; }

 private:
  std::map<std::string, ShapeFormula> terms_;
};

}  // namespace fuselab
