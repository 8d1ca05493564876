#pragma once

#include "harness/gate/input_groups.h"

namespace fuselab {

// Such a case gets one kind of input, and `check` shrinks it under emulation.
inline bool is_large(const Case& c) { return multiply_adds(c) > 1e7; }

// Checks candidates on a config's own case: every kind of input, the case's files, and the test
// that a pass means something. Writes the dumps, also of candidates that the probes have failed.
void check_case(Evaluator& evaluator, const Case& c, const Candidates& candidates);

// One test vector of the case, with guard bytes but no guard pages.
void check_once(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
                std::vector<Tensor>* outputs);

// For tensors that were given and not drawn. True if it has skipped the candidate.
bool skip_if_outside_range(Candidate& candidate, const TestVector& test);

}  // namespace fuselab
