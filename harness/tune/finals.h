#pragma once

#include "harness/tune/contest.h"

namespace fuselab {

// Measures the best again, puts the best of those and the default through the full gate, and records
// the winner: the default, unless the other is significantly faster. Null if nothing passes.
const Contestant* hold_finals(Contest& contest);

}  // namespace fuselab
