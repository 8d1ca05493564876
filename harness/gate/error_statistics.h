#pragma once

#include "harness/gate/evaluator.h"

namespace fuselab {

// For a launch whose every element was within its bound: the tests on all of them together, for bias and for
// variance. Fails the candidate if one of them does.
void judge_statistics(const Device& device, Candidate& candidate, const TestVector& test,
                      const ErrorStatistics& statistics);

}  // namespace fuselab
