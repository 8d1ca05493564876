#pragma once

#include "harness/tune/case_tuning.h"

namespace fuselab {

// For each case, measures the best variants again, and records the winner: the default, unless another is
// significantly faster. The contenders of all cases go through the gate together, so that they fill its
// lanes. `weight` is the gate's share of the progress. A case where nothing passes gets null.
std::vector<const Job*> hold_finals(DeviceRunner& runner, const std::vector<CaseTuning*>& cases,
                                    double weight);

}  // namespace fuselab
