#pragma once

#include "harness/spec/term.h"

// Running error analysis for each operation of a formula.
namespace fuselab {

struct StepContext {
  const Arithmetic& arithmetic;
  const Activation& activation;
  // A larger result has overflowed.
  double highest;
};

using StepRule = Bounded (*)(const StepContext& context, Bounded x, Bounded y);

// For an operation that is neither lazy, nor an element, nor a reduction.
StepRule rule_of(const Operation& operation);

inline bool is_bounded(Bounded x) { return x.error < kInfinity && !std::isnan(x.value); }
// Zero lies within its error, so that a kernel may take either side of a condition.
inline bool is_undecided(Bounded condition) {
  return condition.error > 0 && condition.error >= std::abs(condition.value);
}
// The value of `one`, with an error that reaches all that either allows.
Bounded covering(Bounded one, Bounded other);
// It may have been rounded to this type on its way.
Bounded through(Bounded x, DType type);

// A step with an operand or a result that is not finite. An infinite operand gives an exact result, as in
// exp(-inf). Where a step overflows or is undefined, nothing is promised.
Bounded unusual_step(const Operation& operation, const StepContext& context, Bounded x, Bounded y,
                     Bounded result);

}  // namespace fuselab
