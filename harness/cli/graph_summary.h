#pragma once

#include "harness/run/commands.h"

namespace fuselab {

// What fused and what did not; where each node ran and what it cost; and the run's outcome. Gives the exit
// code.
Exit print_graph(const GraphOutcome& found);

}  // namespace fuselab
