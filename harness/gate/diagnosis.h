#pragma once

#include "harness/gate/evaluator.h"

namespace fuselab {

// Turns a failure into an explanation: finds which fields it needs, shrinks it, and maps it.
// Also notes in the candidate whether it is only imprecise.
Fault diagnose(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
               const CheckOptions& options, const Outcome& outcome);

}  // namespace fuselab
