#pragma once

#include "harness/config/config.h"
#include "harness/plan/ids.h"
#include "harness/plan/problem.h"

namespace fuselab {

inline constexpr double kMostVariants = 1e6;

struct PlannedCase {
  Case c;
  std::string id;
  // Those that the filter selects, each kernel's default first.
  std::vector<Variant> variants;
  // The filter took all of its variants, so nothing is owed for it. It still shapes the probes.
  bool filtered_out = false;
  // For each kernel of the operator that has no variant here, why.
  Names exclusions;
};

// The distinct cases of the configs, with the variants that claim them. Throws InputError for a plan
// past the limits, and for a manifest whose expressions do not work out for a case.
std::vector<PlannedCase> make_plan(const std::vector<Config>& configs, const std::string& filter);

}  // namespace fuselab
