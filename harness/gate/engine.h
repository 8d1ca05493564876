#pragma once

#include "harness/gate/wave.h"

namespace fuselab {

// Checks, and if the options say so times, the plan's variants for the device. What the observer
// already has is not done again. Throws Interrupted or DeviceError.
void run_on_device(const Plan& plan, Stages& stages);

std::size_t count_variants(const Plan& plan, Backend backend);
std::vector<ProbeGroup> probe_groups_of(const Plan& plan);

}  // namespace fuselab
