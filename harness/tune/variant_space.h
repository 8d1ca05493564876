#pragma once

#include "harness/spec/ids.h"
#include "harness/tune/space.h"

namespace fuselab {

// The kernel is the first parameter. Kernels share the parameters that have the same name.
Space space_of(const std::vector<Variant>& variants);

}  // namespace fuselab
