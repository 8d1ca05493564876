#pragma once

#include "harness/cli/commands.h"
#include "harness/spec/plan.h"

namespace fuselab {

// Prints the id of each variant for these back ends. With `show_macros`, the source and the macros
// follow on the same line, parted by tabs.
Exit print_plan(const std::vector<PlannedCase>& plan, const std::set<Backend>& backends, bool show_macros);

}  // namespace fuselab
