#pragma once

#include "harness/results/known_failures.h"

namespace fuselab {

// Such as "12 passed, 0 failed, 2 skipped".
std::string tally(const std::vector<const Result*>& results);

// The best variant of each case that was timed, every distinct failure and reason to skip, known
// failures that now pass, and the totals.
void print_summary(const RunRecord& run, const std::vector<KnownFailure>& known);

}  // namespace fuselab
