#pragma once

#include "harness/spec/binding.h"

namespace fuselab {

// Two quantities of a case that the kernel compares.
struct Limit {
  Term left;
  Term right;

  bool mentions(const std::function<bool(const Symbol&)>& wanted) const {
    return left.mentions(wanted) || right.mentions(wanted);
  }
  double excess(const Binding& binding) const;
};

// The numbers at which a variant's behaviour may change, from its source and its manifest.
struct KernelConstants {
  // From `requires`.
  std::vector<Limit> claimed_limits;
  // From the manifest's other expressions, and where the source compares an argument or a macro. In the
  // order of the text.
  std::vector<Limit> limits;
  // Whole numbers that something is compared with, and the lengths of arrays and blocks.
  std::set<std::int64_t> sizes;
  std::set<std::int64_t> other_numbers;
  // The magnitudes that an element may be compared with, the likeliest first.
  std::vector<double> values;
};

// They hold for every probe of the case.
KernelConstants constants_of(const Variant& variant, const Case& c);
// For all of the kernel's variants at once, without what follows from its parameters.
KernelConstants constants_of(const Manifest& kernel, const Case& c);

// The kernel with the first value of each parameter.
Variant first_variant(const Manifest& kernel);

}  // namespace fuselab
