#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "harness/device/worker/device.h"
#include "harness/device/worker/opencl_library.h"

namespace fuselab::worker {

// FUSELAB_CL(clFinish)(queue) calls the library's function with its declared type.
#define FUSELAB_CL(function)                                                                       \
  [] {                                                                                             \
    static auto* const symbol = reinterpret_cast<decltype(&(function))>(opencl_symbol(#function)); \
    return symbol;                                                                                 \
  }()

// Throws a Refusal that says what failed while `doing` it.
void check(cl_int code, const char* doing);

struct Release {
  void operator()(cl_context object) const { FUSELAB_CL(clReleaseContext)(object); }
  void operator()(cl_command_queue object) const { FUSELAB_CL(clReleaseCommandQueue)(object); }
  void operator()(cl_program object) const { FUSELAB_CL(clReleaseProgram)(object); }
  void operator()(cl_kernel object) const { FUSELAB_CL(clReleaseKernel)(object); }
  void operator()(cl_mem object) const { FUSELAB_CL(clReleaseMemObject)(object); }
  void operator()(cl_event object) const { FUSELAB_CL(clReleaseEvent)(object); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// Calls a clCreate function, whose last parameter is the error code.
template <typename Function, typename... Arguments>
auto create(const char* doing, Function function, Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  Owned<decltype(function(arguments..., &code))> object(function(arguments..., &code));
  check(code, doing);
  return object;
}

// Calls a clGet...Info function. A query that the driver does not know gives an empty value.
template <typename Value, typename Function, typename... Arguments>
Value query(Function function, Arguments... arguments) {
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    std::size_t size = 0;
    if (function(arguments..., 0, nullptr, &size) != CL_SUCCESS) return value;
    value.resize(size);
    function(arguments..., size, value.data(), nullptr);
    value.resize(std::strlen(value.c_str()));
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a value may be a handle, which is a pointer.
    function(arguments..., sizeof value, &value, nullptr);
  }
  return value;
}

// Calls a clGet...IDs function.
template <typename Handle, typename Function, typename... Arguments>
std::vector<Handle> enumerate(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Handle> handles(count);
  function(arguments..., count, handles.data(), nullptr);
  return handles;
}

template <typename Value>
Value device_info(cl_device_id device, cl_device_info name) {
  return query<Value>(FUSELAB_CL(clGetDeviceInfo), device, name);
}

// Every device of every platform, in the loader's order.
std::vector<cl_device_id> all_devices();
protocol::DeviceInfo describe(cl_device_id device);

// A device with its context and a queue, which records times if the driver can.
struct Queue {
  explicit Queue(cl_device_id id);

  Owned<cl_mem> allocate(std::int64_t bytes, void* host_memory = nullptr) const;
  void write(cl_mem buffer, const void* data, std::int64_t bytes, bool blocking,
             std::int64_t offset = 0) const;
  void read(cl_mem buffer, void* data, std::int64_t bytes) const;
  // A local size for which the device lacks the resources is beyond its limits.
  Owned<cl_event> enqueue(cl_kernel kernel, const Shape& global, const Shape& local) const;
  // Waits for all commands. Some drivers report a failed launch only in its event.
  void finish(std::span<const Owned<cl_event>> launches) const;
  // Waits for the command, and gives its nanoseconds on the device, or without profiling on the host.
  std::int64_t time(const std::function<Owned<cl_event>()>& enqueue_command) const;
  std::int64_t launch(cl_kernel kernel, const Shape& global, const Shape& local) const {
    return time([&] { return enqueue(kernel, global, local); });
  }

  cl_device_id device;
  Owned<cl_context> context;
  Owned<cl_command_queue> commands;
  bool has_profiling = false;
};

}  // namespace fuselab::worker
