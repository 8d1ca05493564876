#pragma once

#include "harness/engine/evaluator.h"

namespace fuselab {

// Turns a failure into an explanation: finds which fields it needs, shrinks it, and maps it.
Fault diagnose(Evaluator& evaluator, Candidate candidate, const Trial& trial, const Rigor& rigor,
               const Outcome& outcome);

}  // namespace fuselab
