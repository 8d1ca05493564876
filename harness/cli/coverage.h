#pragma once

#include "harness/plan/plan.h"
#include "harness/results/result.h"

namespace fuselab {

// A line for each case, named manifest and device for which nothing was checked. A gate must not
// pass on half its work.
Names unchecked_work(const RunRecord& run, const std::vector<Config>& configs,
                     const std::vector<PlannedCase>& plan, bool filtered, bool devices_named);

// Why a case has no variant at all.
std::string describe_unclaimed(const PlannedCase& planned);

}  // namespace fuselab
