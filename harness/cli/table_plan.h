#pragma once

#include "harness/device/device.h"
#include "harness/tune/lookup.h"

namespace fuselab {

// A config of the table's cases and kernels, for a command that names none.
JsonNode config_of_table(const Table& table, const Path& file);

// The plan with only the table's choice for each case on this device. Reports stale entries, and cases
// that the table has no entry for.
Plan plan_of_table(Plan plan, const Table& table, const Device& device);

}  // namespace fuselab
