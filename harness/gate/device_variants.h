#pragma once

#include "harness/device/device.h"
#include "harness/results/run_record.h"
#include "harness/spec/plan.h"

namespace fuselab {

DeviceRecord record_of(const Device& device);

// The case's variants of the device's back end. Those made for another type of device come last, and
// each kernel's default for this device is its first.
std::vector<Variant> variants_on(const PlannedCase& planned, const Device& device);
// Those of them for which the device has the features. The first is the default.
std::vector<Variant> usable_variants(const PlannedCase& planned, const Device& device);

// Such as "the device lacks images", if the compiler has refused what OpenCL lets this device leave out.
std::optional<std::string> lack_behind_build_error(const std::string& log, const Device& device);

std::size_t count_variants(const PlannedCase& planned, Backend backend);

}  // namespace fuselab
