// What an OpenCL device says of itself. Generated libraries hold this file too, to find their device in a
// table.
#pragma once

#include <CL/cl.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

namespace fuselab {

// In both functions, `ask(Type{}, name)` gives the answer of clGetDeviceInfo, and `info.platform` is set.

// CL_DEVICE_VERSION is "OpenCL 2.0 ", and then the vendor's own text. Only that tells Mali's releases apart,
// and Adreno's models.
void add_opencl_names(const auto& ask, auto& info) {
  info.name = ask(std::string(), CL_DEVICE_NAME);
  info.name.erase(info.name.find_last_not_of(' ') + 1);
  info.version = ask(std::string(), CL_DEVICE_VERSION);
  const std::string release = ask(std::string(), CL_DRIVER_VERSION);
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
void add_opencl_features(const auto& ask, bool is_cpu, bool is_gpu, auto& info) {
  // CL_DEVICE_HALF_FP_CONFIG, of cl_khr_fp16.
  constexpr cl_device_info kHalfFpConfig = 0x1033;
  std::istringstream extensions(ask(std::string(), CL_DEVICE_EXTENSIONS));
  for (std::string name; extensions >> name;) info.features.push_back(name);
  const auto has = [&](const char* extension) { return std::ranges::count(info.features, extension) > 0; };
  const auto rounds_to_zero = [&](cl_device_info type) {
    return (ask(cl_device_fp_config{}, type) & (CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO)) ==
           CL_FP_ROUND_TO_ZERO;
  };
  const auto add_if = [&](bool holds, const char* feature) {
    if (holds) info.features.emplace_back(feature);
  };
  add_if(rounds_to_zero(CL_DEVICE_SINGLE_FP_CONFIG), "rounds_to_zero");
  add_if(has("cl_khr_fp16") && rounds_to_zero(kHalfFpConfig), "half_rounds_to_zero");
  add_if(ask(std::string(), CL_DEVICE_PROFILE) == "EMBEDDED_PROFILE" && !has("cles_khr_int64"), "no_int64");
  add_if(ask(cl_bool{}, CL_DEVICE_IMAGE_SUPPORT) == CL_FALSE, "no_images");
  if (is_cpu) return;
  const bool shares_memory = ask(cl_bool{}, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE;
  add_if(is_gpu && shares_memory, "integrated_gpu");
  // Every graphics card has it, though rusticl says of all devices that they do not.
  add_if(ask(cl_device_local_mem_type{}, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL || (is_gpu && !shares_memory),
         "local_memory");
}

}  // namespace fuselab
