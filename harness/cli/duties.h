#pragma once

#include "harness/results/coverage.h"
#include "harness/spec/plan.h"

namespace fuselab {

// The plan's cases, the manifests that the configs name, and the devices. Naming devices or a filter is
// how users ask for a part, so the manifests outside it are not owed.
std::vector<Duty> duties_of(const std::vector<Config>& configs, const Plan& plan,
                            const std::vector<DeviceRecord>& devices, bool filtered, bool devices_named);

// Why a case has no variant at all.
std::string describe_unclaimed(const PlannedCase& planned);

}  // namespace fuselab
