#pragma once

#include "harness/device/device.h"
#include "harness/results/run_record.h"
#include "harness/spec/plan.h"

namespace fuselab {

DeviceRecord record_of(const Device& device);

// The case's variants of the device's back end. Those made for another type of device come last.
std::vector<Variant> variants_on(const PlannedCase& planned, const Device& device);
// Those of them for which the device has the features. The first is the default.
std::vector<Variant> usable_variants(const PlannedCase& planned, const Device& device);

std::size_t count_variants(const PlannedCase& planned, Backend backend);

}  // namespace fuselab
