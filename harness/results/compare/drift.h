#pragma once

#include <span>

#include "harness/results/compare/comparison.h"

namespace fuselab {

// Takes what the machine did out of the pairs' changes, and adds its doubt to them. `copy_change` is the
// logarithm of how much longer a copy took. Gives the logarithm of the drift.
double allow_for_drift(std::span<const TimedPair> pairs, double copy_change, std::vector<Change>& changes);

}  // namespace fuselab
