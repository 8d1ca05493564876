#pragma once

#include "harness/gate/block_coverage.h"
#include "harness/gate/probe_list.h"

namespace fuselab {

// Launches the case with instrumentation, and adds to the coverage. Gives no branches if the program does
// not take the case, and nothing once the budget is spent.
using TraceCase = std::function<std::optional<std::vector<protocol::Branch>>(const Case&)>;

// Seeks cases that take each comparison the way that none has yet. It changes one extent or field a little,
// sees how the operands move, and goes to where they would cross.
void search_branches(const Manifest& kernel, const BlockCoverage& coverage, const TraceCase& trace);

}  // namespace fuselab
