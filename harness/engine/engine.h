#pragma once

#include "harness/engine/wave.h"

namespace fuselab {

// Checks, and if the options say so times, the plan's variants for the record's device, and completes
// the record. Throws Interrupted or DeviceError once it has reported what was finished.
void run_on_device(const std::vector<PlannedCase>& plan, const EngineOptions& options, DeviceRecord& record,
                   Observer& observer);

std::size_t count_variants(const std::vector<PlannedCase>& plan, Backend backend);

}  // namespace fuselab
