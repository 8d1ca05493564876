#pragma once

#include <mutex>

#include "harness/spec/formula/definition.h"

namespace fuselab {

// The terms that a statement evaluates, at most.
double work_of(const Statement& statement, const Variables& variables);

// The most terms that go into one element of any statement.
double longest_reduction(const Definition& definition, const Case& c);

// Which extents an operator's axes can have, and which of them the probes try.
class ExtentRules {
 public:
  explicit ExtentRules(const Definition& definition);

  // Throws CaseError unless `requires` holds, every shape is whole and the work is within the limits.
  void validate(const Case& c) const;
  // An axis counts its valid extents: where `requires` has n % 32 == 0, 3 stands for 96.
  std::vector<Axis> axes(const Case& c) const;
  // Where axes depend on each other, they move to the nearest extents that are valid.
  void resize(Case& c, const Shape& counts) const;

 private:
  struct Constraint {
    // It must hold or, as an extent, be a whole number from 1.
    const Term* term;
    std::string description;
    bool is_extent = true;
    // Only where this holds.
    const Term* condition = nullptr;
    std::vector<std::size_t> axes{};

    bool holds(const Variables& variables) const;
  };

  // The valid extents of an axis are first + period * k, and each `step` of them gives one more output.
  struct Progression {
    std::int64_t first = 1;
    std::int64_t period = 1;
    std::int64_t step = 1;
  };

  // The position of the first that does not hold, or else their number.
  std::size_t first_broken(const Variables& variables) const;
  bool mend(Variables& variables, std::size_t broken) const;
  void repair(Variables& variables) const;
  Progression progression_of(Variables variables, std::size_t axis) const;
  const std::vector<Progression>& progressions(const Case& c) const;
  std::int64_t large_count(Case c, const Shape& counts) const;
  double total_work(const Variables& variables) const;

  const Definition& definition_;
  std::vector<Constraint> constraints_;
  // For each axis: it is some tensor's fastest dimension, and some reduction runs along it.
  std::vector<bool> is_innermost_;
  std::vector<bool> is_reduced_;
  mutable std::mutex mutex_;
  mutable std::map<decltype(Case::fields), std::vector<Progression>> progressions_;
};

}  // namespace fuselab
