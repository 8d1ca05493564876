#pragma once

#include "harness/device/device.h"
#include "harness/results/run_record.h"
#include "harness/spec/plan.h"

namespace fuselab {

DeviceRecord record_of(const Device& device);

// Whether the kernel is for the device's back end and instruction set.
bool is_for(const Manifest& kernel, const Device& device);
// Gives the variant the device's CPU and vector length. Says what the device lacks, if it cannot run it.
std::optional<std::string> fit_to_device(Variant& variant, const Case& c, const Device& device);

// The case's variants that are for the device. Those made for another type of device come last, and
// each kernel's default for this device is its first.
std::vector<Variant> variants_on(const PlannedCase& planned, const Device& device);
// Those of them for which the device has the features. The first is the default.
std::vector<Variant> usable_variants(const PlannedCase& planned, const Device& device);

// Such as "the device lacks images", if the compiler has refused what OpenCL lets this device leave out.
std::optional<std::string> lack_behind_build_error(const std::string& log, const Device& device);

std::size_t count_variants(const PlannedCase& planned, Backend backend);

}  // namespace fuselab
