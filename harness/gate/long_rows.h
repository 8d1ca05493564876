#pragma once

#include "harness/gate/gate.h"

namespace fuselab {

// One element is lost in the rounding of a long sum that cannot be exact, such as a softmax's. This probe has
// enough sparse rows for each position to be among the few that count in one of them.
void run_long_rows(Evaluator& evaluator, const ProbeTask& task);

}  // namespace fuselab
