#pragma once

#include "harness/gate/device_runner.h"

namespace fuselab {

// By a case's id: how a table has chosen its one variant.
using TableMatches = std::map<std::string, TableMatch>;

// `check` and `run`: takes every variant of the plan through the gate, and times those that pass if the
// options say so. What the store already has is not done again.
void run_full_sweep(const Plan& plan, DeviceRunner& runner, const TableMatches& table = {});

}  // namespace fuselab
