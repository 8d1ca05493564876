#pragma once

#include "harness/spec/manifest.h"

namespace fuselab {

// The kernel's library, with a trap in place of each instruction of a feature that its manifest does not
// declare. It then fails on every CPU as it would on one without the feature. A library that asks which
// features the CPU has is left as it is, since it may use any that it finds.
std::string with_feature_traps(std::string library, const Manifest& kernel);

}  // namespace fuselab
