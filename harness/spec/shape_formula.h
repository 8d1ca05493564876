#pragma once

#include "harness/spec/term.h"

namespace fuselab {

// An expression over the extents s0, s1 and so on of a case's shape, with what is known of its value for
// every shape. What is known decides comparisons early, which keeps stored conditions short.
struct ShapeFormula {
  // A constant.
  ShapeFormula(double value);
  // The operation of this name. Formulas are simplified as they are built.
  ShapeFormula(std::string_view name, std::vector<ShapeFormula> operands);
  static ShapeFormula extent(std::size_t axis);

  double at(const Shape& shape) const;
  std::string text() const;
  // 1 where the value is not 0, as a condition takes it.
  ShapeFormula truth() const;

  Term term;
  // Not finite where the value may be infinite or NaN.
  Range range;
  bool is_whole = false;
};

}  // namespace fuselab
