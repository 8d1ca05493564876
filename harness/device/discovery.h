#pragma once

#include "harness/device/device.h"

namespace fuselab {

// The back end that an id such as opencl:1 names. Throws InputError for one that names none.
Backend backend_of_device_id(const std::string& id);

// Throws DeviceError, with how to install what is missing.
Device find_device(const std::string& id, const WorkerSettings& settings);
Device find_sanitizer(const WorkerSettings& settings);

// Every OpenCL device; or the host's CPU and the usual emulated ones. The default comes first.
std::vector<Device> find_devices(Backend backend, const WorkerSettings& settings);

}  // namespace fuselab
