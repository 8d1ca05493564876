#pragma once

#include "harness/spec/resolved_case.h"
#include "harness/spec/shape_formula.h"

namespace fuselab {

// A case at other shapes. Operators compute with numbers, so this is how a quantity such as an output's
// height gets a formula, in any operator.
class ShapeSamples {
 public:
  using Quantity = std::function<double(const ResolvedCase&)>;

  struct Fit {
    ShapeFormula formula;
    // The formula holds only while these extents stay as they are.
    std::vector<std::size_t> fixed_axes{};
  };

  explicit ShapeSamples(const Case& c);

  Fit fit(const Quantity& quantity) const;

 private:
  std::optional<ResolvedCase> with_shape(const Shape& shape) const;

  ResolvedCase own_;
  // For each axis, the case and then the valid ones that differ in that extent alone, its neighbours first.
  std::vector<std::vector<ResolvedCase>> along_;
};

}  // namespace fuselab
