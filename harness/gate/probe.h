#pragma once

#include <deque>

#include "harness/spec/binding.h"

namespace fuselab {

// An axis with this `sweep` is the one that some tensor's vectors lie along.
inline constexpr std::int64_t kFullSweep = 33;

// The case's form at some extents. Where these break a variant's `requires`, it gives the nearest
// that do not, so that a kernel for multiples of 4 meets as many sizes as any other.
class Probe {
 public:
  // `own` are the extents of the case that the probe derives from.
  Probe(Case form, Shape extents, Shape own);

  // Null if the operator refuses the case.
  const ResolvedCase* wanted();
  // Null if the variant claims nothing like it.
  const ResolvedCase* for_variant(const Variant& variant);

 private:
  const ResolvedCase* candidate(const Shape& extents);
  std::vector<Shape> repairs() const;

  Case form_;
  Shape extents_;
  Shape own_;
  std::map<Shape, std::optional<ResolvedCase>> candidates_;
};

}  // namespace fuselab
