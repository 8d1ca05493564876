#pragma once

#include "harness/gate/input_groups.h"

namespace fuselab {

// Checks candidates on a config's own case: every kind of input, the case's files, and the test
// that a pass means something. Writes the dumps, also of candidates that the probes have failed.
void check_case(Evaluator& evaluator, const Case& c, const Candidates& candidates);

// One test vector of the case, with guard bytes but no guard pages. Gives the outputs if they are asked for.
std::vector<Tensor> check_once(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
                               bool return_outputs = false);

}  // namespace fuselab
