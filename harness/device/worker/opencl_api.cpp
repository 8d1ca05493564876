#include "harness/device/worker/opencl_api.h"

#include <map>

#include "harness/device/worker/supervisor.h"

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

cl_long moment_of(const Owned<cl_event>& event, cl_profiling_info name) {
  return query<cl_long>(FUSELAB_CL(clGetEventProfilingInfo), event.get(), name);
}

}  // namespace

void check(cl_int code, const char* doing) {
  if (code == CL_SUCCESS) return;
  const bool too_large = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_INVALID_BUFFER_SIZE ||
                         code == CL_INVALID_IMAGE_SIZE || code == CL_IMAGE_FORMAT_NOT_SUPPORTED;
  throw Refusal(too_large ? protocol::Refusal::beyond_limits : protocol::Refusal::device_error,
                "OpenCL reported " + error_name(code) + " while " + doing);
}

Queue::Queue(cl_device_id id)
    : device(id),
      context(
          create("opening the device", FUSELAB_CL(clCreateContext), nullptr, 1, &device, nullptr, nullptr)) {
  cl_int code = CL_SUCCESS;
  commands.reset(FUSELAB_CL(clCreateCommandQueue)(context.get(), device, CL_QUEUE_PROFILING_ENABLE, &code));
  if (code != CL_SUCCESS) {
    commands = create("making a queue", FUSELAB_CL(clCreateCommandQueue), context.get(), device, 0);
    return;
  }
  // A driver may make the queue, and still give no times.
  const cl_uint word = 0;
  const Owned<cl_mem> buffer = allocate(sizeof word);
  cl_event event = nullptr;
  check(FUSELAB_CL(clEnqueueWriteBuffer)(commands.get(), buffer.get(), CL_TRUE, 0, sizeof word, &word, 0,
                                         nullptr, &event),
        "opening the device");
  FUSELAB_CL(clFinish)(commands.get());
  has_profiling = moment_of(Owned<cl_event>(event), CL_PROFILING_COMMAND_END) != 0;
}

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
  const cl_int code =
      FUSELAB_CL(clEnqueueNDRangeKernel)(commands.get(), kernel, items.size(), nullptr, items.data(),
                                         group.empty() ? nullptr : group.data(), 0, nullptr, &event);
  // Mali's limit follows the kernel's registers, and CL_KERNEL_WORK_GROUP_SIZE does not always show it.
  if (code == CL_OUT_OF_RESOURCES && element_count(local) > 1) {
    throw Refusal(protocol::Refusal::beyond_limits,
                  "a work-group size of " + std::to_string(element_count(local)) +
                      " needs more registers or memory than this device has (CL_OUT_OF_RESOURCES)");
  }
  check(code, "launching the kernel");
  return Owned<cl_event>(event);
}

void Queue::finish(std::span<const Owned<cl_event>> launches) const {
  check(FUSELAB_CL(clFinish)(commands.get()), "running the kernel");
  for (const Owned<cl_event>& event : launches) {
    const auto outcome =
        query<cl_int>(FUSELAB_CL(clGetEventInfo), event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
    check(std::min(outcome, CL_SUCCESS), "running the kernel");
  }
}

std::int64_t Queue::time(const std::function<Owned<cl_event>()>& enqueue_command) const {
  // The host's clock would count earlier commands too.
  if (!has_profiling) check(FUSELAB_CL(clFinish)(commands.get()), "preparing a launch");
  const std::int64_t start = monotonic_ns();
  const Owned<cl_event> event = enqueue_command();
  finish({&event, 1});
  const std::int64_t end = monotonic_ns();
  return has_profiling
             ? moment_of(event, CL_PROFILING_COMMAND_END) - moment_of(event, CL_PROFILING_COMMAND_START)
             : end - start;
}

}  // namespace fuselab::worker
