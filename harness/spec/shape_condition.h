#pragma once

#include <deque>
#include <set>

#include "harness/spec/binding.h"

namespace fuselab {

// Works out for which other shapes of a case a variant is valid, as an expression that needs no
// fuselab to evaluate. Its names are s0, s1 and so on: the extents of the case's shape.
class ShapeConditions {
 public:
  explicit ShapeConditions(const Case& c) : resolved_(c) {}

  // "1" where the variant takes every shape. It may hold for fewer shapes than are valid, never for more.
  std::string of(const Variant& variant);

 private:
  using Quantity = std::function<double(const ResolvedCase&)>;

  void vary_shape();
  std::string spell(const Variant& variant, const Symbol& symbol);
  std::string formula(const Quantity& quantity);

  ResolvedCase resolved_;
  // For each axis, the valid cases that differ in that extent alone, in rising order.
  std::vector<std::deque<ResolvedCase>> along_;
  // The axes that must stay as they are, since something follows them in a way that has no formula.
  std::set<std::size_t> pinned_;
};

}  // namespace fuselab
