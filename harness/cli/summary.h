#pragma once

#include "harness/run/commands.h"

namespace fuselab {

// Such as "12 passed, 0 failed, 2 skipped".
std::string tally(const std::vector<const Result*>& results);

// The best variant of each case that was timed, every distinct failure, all that was left out, the totals,
// where the results are, and the comparison with a baseline. Gives the exit code.
Exit print_outcome(const RunOutcome& outcome);

// What fused and what did not; where each node ran and what it cost; and the run's outcome. Gives the exit
// code.
Exit print_graph(const GraphOutcome& found);

}  // namespace fuselab
