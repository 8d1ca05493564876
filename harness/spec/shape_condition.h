#pragma once

#include "harness/spec/variant_formulas.h"

namespace fuselab {

// In a stored condition: 1 for another quantization than the case's own, and otherwise 0.
inline constexpr std::string_view kOtherQuantization = "other_quantization";

// What other extents must meet for the variant to be launched as it was checked, apart from the operator's
// own rules. They may hold for fewer than are valid, never for more. Whatever a device limits, such as a
// local size, may be no larger than it is for the case itself.
Conditions launch_conditions(const VariantFormulas& formulas);

// Writes all that as an expression that needs no fuselab to evaluate. Its names are s0, s1 and so on for
// extents_of the case, and kOtherQuantization. Past those of the shape, what it does not name must not
// change.
class ShapeConditions {
 public:
  explicit ShapeConditions(const Case& c) : formulas_(c) {}

  // "1" where the variant takes every shape. No tensor may have more elements than `largest_tensor`, unless
  // that is 0.
  std::string of(const Variant& variant, std::int64_t largest_tensor = 0) const;

 private:
  CaseFormulas formulas_;
};

// The names of such an expression.
Scope condition_scope(std::size_t extents);

}  // namespace fuselab
