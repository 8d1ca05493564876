#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <memory>

#include "harness/device/worker/opencl_properties.h"
#include "harness/library/runtime/plan.h"

namespace fuselab::library {

template <typename Handle>
using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

inline void check(cl_int code, const char* doing) {
  if (code == CL_SUCCESS) return;
  const bool is_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
                         code == CL_INVALID_BUFFER_SIZE;
  throw Error(is_memory ? PREFIX_OUT_OF_MEMORY : PREFIX_DEVICE_ERROR,
              "OpenCL reported error " + std::to_string(code) + " while " + doing);
}

// Calls a clCreate function, whose last parameter is the error code.
template <typename Handle>
Shared<Handle> created(const char* doing, cl_int (*release)(Handle), auto function, auto... arguments) {
  cl_int code = CL_SUCCESS;
  Handle handle = function(arguments..., &code);
  check(code, doing);
  return {handle, release};
}

// Calls a clGet...Info function.
template <typename Value>
Value asked(auto function, auto... arguments) {
  std::size_t size = 0;
  check(function(arguments..., 0, nullptr, &size), "answering a query");
  std::string bytes(size, 0);
  check(function(arguments..., size, bytes.data(), nullptr), "answering a query");
  if constexpr (std::is_same_v<Value, std::string>) {
    return bytes.substr(0, bytes.find('\0'));
  } else {
    Value value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a value may be a handle, which is a pointer.
    std::memcpy(&value, bytes.data(), std::min(size, sizeof value));
    return value;
  }
}

struct Description {
  std::string platform;
  std::string name{};
  std::string version{};
  std::string driver{};
  std::vector<std::string> features{};

  // What its key in a table starts with, unless it was given a label.
  std::string key() const { return "opencl:" + name; }
};

inline Description describe(cl_device_id device) {
  const auto ask = [&]<typename Value>(const Value&, cl_device_info name) {
    return asked<Value>(clGetDeviceInfo, device, name);
  };
  Description about{
      asked<std::string>(clGetPlatformInfo, ask(cl_platform_id{}, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME)};
  const bool is_gpu = (ask(cl_device_type{}, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  const bool is_cpu = (ask(cl_device_type{}, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  add_opencl_names(ask, about);
  add_opencl_features(ask, is_cpu, is_gpu, about);
  if (is_cpu || is_gpu) about.features.emplace_back(is_gpu ? "gpu" : "cpu");
  return about;
}

}  // namespace fuselab::library
