#pragma once

#include "harness/spec/binding.h"

namespace fuselab {

// A case as a probe holds it: `resized(form, extents)`.
struct CasePoint {
  Case form;
  Shape extents;
};

// An axis, or a field that holds sizes.
struct CaseVariable {
  // Null for an axis.
  const Field* field = nullptr;
  // The axis, or a bit for each of the field's numbers that changes.
  std::size_t position = 0;

  bool overlaps(const CaseVariable& other) const {
    return field == other.field &&
           (field == nullptr ? position == other.position : (position & other.position) != 0);
  }
};

// The axes, and then the fields whose values the kernel does not list.
std::vector<CaseVariable> variables_of(const Manifest& kernel, const Case& c);

// The multiply-adds or the elements of all tensors, whichever are more.
double load_of(const ResolvedCase& resolved);

// The cases that differ from one in a single variable, up to some load.
class CaseSeries {
 public:
  // Also gets the variable's value.
  using Quantity = std::function<double(const ResolvedCase&, std::int64_t)>;

  CaseSeries(CasePoint start, CaseVariable variable, double most_load)
      : start_(std::move(start)), variable_(variable), most_load_(most_load) {}

  CasePoint point_at(std::int64_t value) const;
  // Null if there is no such case.
  const ResolvedCase* at(std::int64_t value);
  // The last value before the quantity reaches the target, one at which it is the target if there is any, and
  // the first past that. Empty if it does not get there.
  Shape values_around(const Quantity& quantity, double target);

 private:
  CasePoint start_;
  CaseVariable variable_;
  double most_load_;
  std::map<std::int64_t, std::optional<ResolvedCase>> cases_;
};

}  // namespace fuselab
