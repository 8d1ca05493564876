#pragma once

#include "harness/gate/probe.h"
#include "harness/gate/test_vector.h"

namespace fuselab {

// A small case whose tensors, repeated, are those of a case with a longer axis. A huge tensor then needs no
// more of the reference, and no more of the link to the worker, than its period does.
class PeriodicCase {
 public:
  // Near these extents. Nothing unless the outputs repeat along the axis, and the variant claims that it
  // grows.
  static std::optional<PeriodicCase> along(std::size_t axis, const Case& form, Shape extents,
                                           const Variant& variant);

  const ResolvedCase& period() const { return period_; }
  // Nothing if the operator or the variant refuses it.
  std::optional<ResolvedCase> repeated(std::int64_t times, const Variant& variant) const;
  TestVector test(const ResolvedCase& whole, const InputSpec& input) const;

 private:
  PeriodicCase(ResolvedCase period, std::size_t axis) : period_(std::move(period)), axis_(axis) {}
  bool repeats_in(const ResolvedCase& whole) const;

  ResolvedCase period_;
  std::size_t axis_;
};

// Long rows, where they add no terms to a sum, and little else.
Shape cheap_extents(const Case& form);
// The form as a large probe takes it: dense if the kernel allows that, and with short sums if its own are
// long.
std::vector<Case> cheap_forms(const Case& c);
// In the first of those forms, and along the first axis, that has one.
std::optional<PeriodicCase> first_periodic_case(const Case& c, const Variant& variant);

}  // namespace fuselab
