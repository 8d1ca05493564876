#pragma once

#include "harness/spec/binding.h"
#include "harness/spec/shape_samples.h"

namespace fuselab {

// Works out for which other shapes of a case a variant is valid, as an expression that needs no
// fuselab to evaluate. Its names are s0, s1 and so on: the extents of the case's shape.
class ShapeConditions {
 public:
  explicit ShapeConditions(const Case& c) : resolved_(c) {}

  // "1" where the variant takes every shape. It may hold for fewer shapes than are valid, never for more.
  // Whatever a device limits, such as a local size, may be no larger than it is for the case itself.
  // No tensor may have more elements than the largest that was checked.
  std::string of(const Variant& variant, std::optional<std::int64_t> largest_tensor = std::nullopt);

 private:
  class Writer;

  const ShapeSamples::Fit& fit(const Variant& variant, const Symbol& symbol);

  ResolvedCase resolved_;
  std::optional<ShapeSamples> samples_;
  // Only a manifest's padding makes these depend on the variant.
  std::map<std::tuple<Symbol::Kind, std::size_t, std::size_t, Variant>, ShapeSamples::Fit> fits_;
};

}  // namespace fuselab
