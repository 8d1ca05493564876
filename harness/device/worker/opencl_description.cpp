#include <algorithm>
#include <sstream>

#include "harness/device/worker/affinity.h"
#include "harness/device/worker/opencl_api.h"
#include "harness/spec/driver_variables.h"

// Which OpenCL devices there are, and what they say of themselves.
namespace fuselab::worker {
namespace {

// CL_DEVICE_HALF_FP_CONFIG, of cl_khr_fp16.
constexpr cl_device_info kHalfFpConfig = 0x1033;

std::string platform_name(cl_device_id device) {
  return query<std::string>(FUSELAB_CL(clGetPlatformInfo),
                            device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME);
}

// CL_DEVICE_VERSION is "OpenCL 2.0 ", and then the vendor's own text. Only that tells Mali's releases apart,
// and Adreno's models.
void add_names(cl_device_id device, protocol::DeviceInfo& info) {
  info.name = device_info<std::string>(device, CL_DEVICE_NAME);
  info.name.erase(info.name.find_last_not_of(' ') + 1);
  info.platform = platform_name(device);
  info.version = device_info<std::string>(device, CL_DEVICE_VERSION);
  const auto release = device_info<std::string>(device, CL_DRIVER_VERSION);
  info.driver = info.platform + " " + release;
  std::string standard;
  std::string own_text;
  std::istringstream words(info.version);
  std::getline(words >> standard >> standard >> std::ws, own_text);
  if (release == standard && !own_text.empty()) info.driver += " " + own_text;
  if (own_text.starts_with("Adreno") && info.name.find_first_of("0123456789") == std::string::npos)
    info.name = "QUALCOMM " + own_text;
}

// The extensions, and the properties that kernels and bounds follow.
void add_features(cl_device_id device, protocol::DeviceInfo& info) {
  std::istringstream extensions(device_info<std::string>(device, CL_DEVICE_EXTENSIONS));
  for (std::string name; extensions >> name;) info.features.push_back(name);
  const auto has = [&](const char* extension) { return std::ranges::count(info.features, extension) > 0; };
  const auto rounds_to_zero = [&](cl_device_info type) {
    return (device_info<cl_device_fp_config>(device, type) &
            (CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO)) == CL_FP_ROUND_TO_ZERO;
  };
  const auto add_if = [&](bool holds, const char* feature) {
    if (holds) info.features.emplace_back(feature);
  };
  add_if(rounds_to_zero(CL_DEVICE_SINGLE_FP_CONFIG), "rounds_to_zero");
  add_if(has("cl_khr_fp16") && rounds_to_zero(kHalfFpConfig), "half_rounds_to_zero");
  add_if(device_info<std::string>(device, CL_DEVICE_PROFILE) == "EMBEDDED_PROFILE" && !has("cles_khr_int64"),
         "no_int64");
  add_if(device_info<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT) == CL_FALSE, "no_images");
  if (info.type == protocol::DeviceType::cpu) return;
  const bool is_gpu = info.type == protocol::DeviceType::gpu;
  const bool shares_memory = device_info<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE;
  add_if(is_gpu && shares_memory, "integrated_gpu");
  // Every graphics card has it, though rusticl says of all devices that they do not.
  add_if(device_info<cl_device_local_mem_type>(device, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL ||
             (is_gpu && !shares_memory),
         "local_memory");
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
  add_names(device, info);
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
  add_features(device, info);
  return info;
}

std::vector<protocol::DeviceInfo> list_opencl_devices() {
  std::vector<protocol::DeviceInfo> devices;
  for (cl_device_id device : all_devices()) devices.push_back(describe(device));
  return devices;
}

}  // namespace fuselab::worker
