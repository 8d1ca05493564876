#pragma once

#include "harness/results/run_record.h"
#include "harness/tune/search.h"

namespace fuselab {

// Runs a search on the times in a Kernel Tuner cache file, which may be gzipped or left by an
// interrupted run. Adds its device to the run, and a result for each evaluation in their order.
void replay(const Path& cache, Strategy strategy, std::size_t max_evals, RunRecord& run);

}  // namespace fuselab
