#pragma once

#include <deque>

#include "harness/spec/quantization_fit.h"
#include "harness/spec/variant_filter.h"
#include "reference/common/random.h"

namespace fuselab {

// Tells whether variants meet their kernel's `requires` on one case, which must outlive it.
class Admission {
 public:
  explicit Admission(const Case& c);

  // The case with a quantization that the variant takes, at the first vector length that works, which the
  // variant gets. Null if there is none; `broken` is then the obstacle, or null if that is the quantization.
  const ResolvedCase* admit(Variant& variant, const Expression*& broken);
  const ResolvedCase& resolved() const { return resolved_; }

 private:
  ResolvedCase resolved_;
  std::deque<QuantizationFit> fits_;
};

double count_combinations(const ValueLists& lists);

// The variants of one kernel that meet its `requires` on one case. They are found by backtracking, so its
// size costs neither time nor memory.
class VariantSpace {
 public:
  VariantSpace(const Manifest& kernel, ValueLists lists, const Case& c);

  const Manifest& kernel() const { return *kernel_; }
  const ValueLists& lists() const { return lists_; }

  // Keeps the variants whose id matches.
  void apply_filter(const std::string& filter);
  // Whether its values are from the lists, and whether it is in the space too.
  bool has_values(const Variant& variant) const;
  bool contains(Variant variant) const;

  struct Finding {
    std::optional<Variant> variant;
    // Without a variant: there is none, where otherwise the search has given up.
    bool is_empty = false;
    // A requirement that was in the way.
    const Expression* broken = nullptr;
  };
  // The first in the order of the lists, or any other if that one is out of reach.
  Finding first() const;
  // Any with this value.
  Finding with_value(std::size_t parameter, double value) const;

  // Nothing if there are more than `most`, or they lie too thinly to be found in the time that so many would
  // take.
  std::optional<std::size_t> count(std::size_t most) const;
  // The same, with the variants in the order of the lists.
  std::optional<std::vector<Variant>> list(std::size_t most) const;
  // Up to `count`, perhaps with repeats: variants that differ from `centre` in few values, or any if it is
  // null.
  std::vector<Variant> draw(const Variant* centre, std::size_t count, Random& random) const;

 private:
  class Walk;

  struct Requirement {
    const Expression* stated = nullptr;
    // With the case's values put in.
    Term term;
    // A bit for each parameter that it depends on.
    std::uint64_t parameters = 0;
    // It needs more than the case and the parameters' values, so only an Admission can decide it.
    bool is_open = false;
  };

  const Manifest* kernel_;
  ValueLists lists_;
  Case c_;
  std::string case_id_;
  std::vector<Requirement> requirements_;
  IdFilter selects_;
};

}  // namespace fuselab
