#include <algorithm>

#include "harness/device/worker/affinity.h"
#include "harness/device/worker/opencl_api.h"
#include "harness/device/worker/opencl_properties.h"
#include "harness/spec/driver_variables.h"

// Which OpenCL devices there are, and what they say of themselves.
namespace fuselab::worker {
namespace {

std::string platform_name(cl_device_id device) {
  return query<std::string>(FUSELAB_CL(clGetPlatformInfo),
                            device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME);
}

}  // namespace

std::vector<cl_device_id> all_devices() {
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : enumerate<cl_platform_id>(FUSELAB_CL(clGetPlatformIDs))) {
    const auto own = enumerate<cl_device_id>(FUSELAB_CL(clGetDeviceIDs), platform, CL_DEVICE_TYPE_ALL);
    devices.insert(devices.end(), own.begin(), own.end());
  }
  // Devices that the user has not asked for take no other's number, nor its place as the default GPU.
  if (has_enabled_rusticl())
    std::ranges::stable_partition(devices, [](cl_device_id one) { return platform_name(one) != "rusticl"; });
  return devices;
}

protocol::DeviceInfo describe(cl_device_id device) {
  using protocol::DeviceType;
  protocol::DeviceInfo info;
  const auto ask = [&]<typename Value>(const Value&, cl_device_info name) {
    return device_info<Value>(device, name);
  };
  info.platform = platform_name(device);
  add_opencl_names(ask, info);
  info.variables = driver_variables();
  const auto type = device_info<cl_device_type>(device, CL_DEVICE_TYPE);
  // Oclgrind claims to be every type of device at once.
  info.type = info.platform == "Oclgrind"        ? DeviceType::simulator
              : (type & CL_DEVICE_TYPE_GPU) != 0 ? DeviceType::gpu
              : (type & CL_DEVICE_TYPE_CPU) != 0 ? DeviceType::cpu
                                                 : DeviceType::accelerator;
  if (info.type == DeviceType::cpu) info.processors = allowed_processors();
  info.compute_units = device_info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
  info.memory_bytes = device_info<cl_long>(device, CL_DEVICE_GLOBAL_MEM_SIZE);
  info.largest_buffer_bytes = device_info<cl_long>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  add_opencl_features(ask, info.type == DeviceType::cpu, info.type == DeviceType::gpu, info);
  return info;
}

std::vector<protocol::DeviceInfo> list_opencl_devices() {
  std::vector<protocol::DeviceInfo> devices;
  for (cl_device_id device : all_devices()) devices.push_back(describe(device));
  return devices;
}

}  // namespace fuselab::worker
