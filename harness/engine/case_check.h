#pragma once

#include "harness/engine/subjects.h"

namespace fuselab {

// Checks candidates on a config's own case: every kind of input, the case's files, and the test
// that a pass means something. Writes the dumps, also of candidates that the probes have failed.
void check_case(Evaluator& evaluator, const Case& c, const Candidates& candidates);

}  // namespace fuselab
