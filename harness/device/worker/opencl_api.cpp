#include "harness/device/worker/opencl_api.h"

#include <dlfcn.h>

#include <map>
#include <sstream>

#include "harness/device/worker/affinity.h"
#include "harness/spec/driver_variables.h"

namespace fuselab::worker {
namespace {

std::string error_name(cl_int code) {
#define FUSELAB_NAMED(name) {name, #name}
  static const std::map<cl_int, const char*> names{
      FUSELAB_NAMED(CL_DEVICE_NOT_AVAILABLE),
      FUSELAB_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      FUSELAB_NAMED(CL_OUT_OF_RESOURCES),
      FUSELAB_NAMED(CL_OUT_OF_HOST_MEMORY),
      FUSELAB_NAMED(CL_IMAGE_FORMAT_NOT_SUPPORTED),
      FUSELAB_NAMED(CL_INVALID_VALUE),
      FUSELAB_NAMED(CL_INVALID_COMMAND_QUEUE),
      FUSELAB_NAMED(CL_INVALID_MEM_OBJECT),
      FUSELAB_NAMED(CL_INVALID_IMAGE_SIZE),
      FUSELAB_NAMED(CL_INVALID_BINARY),
      FUSELAB_NAMED(CL_INVALID_BUILD_OPTIONS),
      FUSELAB_NAMED(CL_INVALID_KERNEL_NAME),
      FUSELAB_NAMED(CL_INVALID_ARG_INDEX),
      FUSELAB_NAMED(CL_INVALID_ARG_VALUE),
      FUSELAB_NAMED(CL_INVALID_ARG_SIZE),
      FUSELAB_NAMED(CL_INVALID_KERNEL_ARGS),
      FUSELAB_NAMED(CL_INVALID_WORK_GROUP_SIZE),
      FUSELAB_NAMED(CL_INVALID_WORK_ITEM_SIZE),
      FUSELAB_NAMED(CL_INVALID_BUFFER_SIZE),
      FUSELAB_NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
      FUSELAB_NAMED(CL_BUILD_PROGRAM_FAILURE),
      FUSELAB_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)};
#undef FUSELAB_NAMED
  const auto found = names.find(code);
  return found != names.end() ? found->second : "error " + std::to_string(code);
}

template <typename Handle, typename Function, typename... Arguments>
std::vector<Handle> enumerate(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Handle> handles(count);
  function(arguments..., count, handles.data(), nullptr);
  return handles;
}

}  // namespace

void* opencl_symbol(const char* name) {
  static void* const loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
  // Looked up globally, so that Oclgrind's preloaded library comes before the loader.
  void* symbol = dlsym(RTLD_DEFAULT, name);
  if (symbol != nullptr) return symbol;
  throw std::runtime_error(loader == nullptr ? "the OpenCL ICD loader, libOpenCL.so.1, is not installed"
                                             : std::string("the OpenCL ICD loader lacks ") + name);
}

void check(cl_int code, const char* doing) {
  if (code == CL_SUCCESS) return;
  const bool too_large = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_INVALID_BUFFER_SIZE ||
                         code == CL_INVALID_IMAGE_SIZE || code == CL_IMAGE_FORMAT_NOT_SUPPORTED;
  throw Refusal(too_large ? protocol::Refusal::beyond_limits : protocol::Refusal::device_error,
                "OpenCL reported " + error_name(code) + " while " + doing);
}

std::vector<cl_device_id> all_devices() {
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : enumerate<cl_platform_id>(FUSELAB_CL(clGetPlatformIDs))) {
    const auto own = enumerate<cl_device_id>(FUSELAB_CL(clGetDeviceIDs), platform, CL_DEVICE_TYPE_ALL);
    devices.insert(devices.end(), own.begin(), own.end());
  }
  return devices;
}

protocol::DeviceInfo describe(cl_device_id device) {
  using protocol::DeviceType;
  protocol::DeviceInfo info;
  info.name = device_info<std::string>(device, CL_DEVICE_NAME);
  info.name.erase(info.name.find_last_not_of(' ') + 1);
  info.platform =
      query<std::string>(FUSELAB_CL(clGetPlatformInfo),
                         device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME);
  info.driver = info.platform + " " + device_info<std::string>(device, CL_DRIVER_VERSION);
  info.version = device_info<std::string>(device, CL_DEVICE_VERSION);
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
  std::istringstream extensions(device_info<std::string>(device, CL_DEVICE_EXTENSIONS));
  for (std::string name; extensions >> name;) info.features.push_back(name);
  return info;
}

std::vector<protocol::DeviceInfo> list_opencl_devices() {
  std::vector<protocol::DeviceInfo> devices;
  for (cl_device_id device : all_devices()) devices.push_back(describe(device));
  return devices;
}

Queue::Queue(cl_device_id id)
    : device(id),
      context(
          create("opening the device", FUSELAB_CL(clCreateContext), nullptr, 1, &device, nullptr, nullptr)),
      commands(create("making a queue", FUSELAB_CL(clCreateCommandQueue), context.get(), device,
                      CL_QUEUE_PROFILING_ENABLE)) {}

Owned<cl_mem> Queue::allocate(std::int64_t bytes, void* host_memory) const {
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (host_memory != nullptr ? CL_MEM_USE_HOST_PTR : 0);
  return create("allocating a buffer", FUSELAB_CL(clCreateBuffer), context.get(), flags,
                std::max<std::size_t>(bytes, 1), host_memory);
}

void Queue::write(cl_mem buffer, const void* data, std::int64_t bytes, bool blocking,
                  std::int64_t offset) const {
  if (bytes == 0) return;
  check(FUSELAB_CL(clEnqueueWriteBuffer)(commands.get(), buffer, blocking ? CL_TRUE : CL_FALSE, offset, bytes,
                                         data, 0, nullptr, nullptr),
        "writing a buffer");
}

void Queue::read(cl_mem buffer, void* data, std::int64_t bytes) const {
  if (bytes == 0) return;
  check(FUSELAB_CL(clEnqueueReadBuffer)(commands.get(), buffer, CL_TRUE, 0, bytes, data, 0, nullptr, nullptr),
        "reading a buffer");
}

Owned<cl_event> Queue::enqueue(cl_kernel kernel, const Shape& global, const Shape& local) const {
  const std::vector<std::size_t> items(global.begin(), global.end());
  const std::vector<std::size_t> group(local.begin(), local.end());
  cl_event event = nullptr;
  check(FUSELAB_CL(clEnqueueNDRangeKernel)(commands.get(), kernel, items.size(), nullptr, items.data(),
                                           group.empty() ? nullptr : group.data(), 0, nullptr, &event),
        "launching the kernel");
  return Owned<cl_event>(event);
}

std::int64_t Queue::finish(const Owned<cl_event>& event) const {
  check(FUSELAB_CL(clFinish)(commands.get()), "running the kernel");
  const auto outcome =
      query<cl_int>(FUSELAB_CL(clGetEventInfo), event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
  check(std::min(outcome, CL_SUCCESS), "running the kernel");
  const auto moment = [&](cl_profiling_info name) {
    return query<cl_long>(FUSELAB_CL(clGetEventProfilingInfo), event.get(), name);
  };
  return moment(CL_PROFILING_COMMAND_END) - moment(CL_PROFILING_COMMAND_START);
}

}  // namespace fuselab::worker
