#include "harness/device/worker/opencl_streams.h"

#include "harness/device/worker/cache_sweep.h"

namespace fuselab::worker {
namespace {

// The driver's own copy, and each of two kernels with the driver's local size and with a set one.
constexpr std::size_t kWaysToCopy = 5;
constexpr std::size_t kTrialsOfEachWay = 2;

constexpr const char* kCopySource = R"(
kernel void copy16(global const uint4* from, global uint4* to) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void copy64(global const uint16* from, global uint16* to) { to[get_global_id(0)] = from[get_global_id(0)]; }
)";

void set_buffer(cl_kernel kernel, cl_uint index, cl_mem buffer) {
  check(FUSELAB_CL(clSetKernelArg)(kernel, index, sizeof(cl_mem), &buffer), "setting an argument");
}

}  // namespace

OpenClStreams::OpenClStreams(const Queue& queue, Memory memory)
    : queue_(queue),
      memory_(memory),
      program_(queue, std::string(kCacheSweep) + kCopySource, ""),
      flush_bytes_(bytes_beyond_caches(
          [&](cl_device_info name) { return device_info<cl_long>(queue.device, name); })) {}

// Untouched pages are all one page of zeros, which would stay in the cache.
Owned<cl_mem> OpenClStreams::filled(std::int64_t bytes) const {
  Owned<cl_mem> buffer = queue_.allocate(bytes);
  const cl_uint word = 0x3f9d70a4;
  check(FUSELAB_CL(clEnqueueFillBuffer)(queue_.commands.get(), buffer.get(), &word, sizeof word, 0, bytes, 0,
                                        nullptr, nullptr),
        "filling a buffer");
  return buffer;
}

void OpenClStreams::flush_caches() {
  if (!flushed_) flushed_ = filled(flush_bytes_);
  set_buffer(program_.kernel("sweep"), 0, flushed_.get());
  queue_.enqueue(program_.kernel("sweep"), {flush_bytes_ / 16}, {});
}

void OpenClStreams::require_working_queue() {
  const Owned<cl_mem> buffer = filled(16);
  set_buffer(program_.kernel("sweep"), 0, buffer.get());
  queue_.launch(program_.kernel("sweep"), {1}, {});
}

std::int64_t OpenClStreams::copy_once(const Copies& copies, std::size_t way) {
  // A CPU's copy is so far beyond its caches that each one empties them for the next.
  if (memory_ == Memory::device) flush_caches();
  if (way == 0) {
    return queue_.time([&] {
      cl_event event = nullptr;
      check(FUSELAB_CL(clEnqueueCopyBuffer)(queue_.commands.get(), copies.from.get(), copies.to.get(), 0, 0,
                                            copies.bytes, 0, nullptr, &event),
            "copying a buffer");
      return Owned<cl_event>(event);
    });
  }
  const std::int64_t width = way <= 2 ? 16 : 64;
  cl_kernel kernel = program_.kernel("copy" + std::to_string(width));
  set_buffer(kernel, 0, copies.from.get());
  set_buffer(kernel, 1, copies.to.get());
  if (way % 2 == 1) return queue_.launch(kernel, {copies.bytes / width}, {});
  // A driver's own choice of local size is not always its best.
  const auto most = query<std::size_t>(FUSELAB_CL(clGetKernelWorkGroupInfo), kernel, queue_.device,
                                       CL_KERNEL_WORK_GROUP_SIZE);
  for (auto local = static_cast<std::int64_t>(std::bit_floor(std::min<std::size_t>(most, 256)));;
       local /= 2) {
    try {
      return queue_.launch(kernel, {copies.bytes / width}, {local});
    } catch (const Refusal& refusal) {
      if (refusal.reason() != protocol::Refusal::beyond_limits || local <= 1) throw;
    }
  }
}

std::int64_t OpenClStreams::measure_copy(std::int64_t bytes) {
  if (!copies_ || copies_->bytes != bytes) {
    Copies& copies = copies_.emplace(Copies{filled(bytes), filled(bytes), bytes});
    std::int64_t best = std::numeric_limits<std::int64_t>::max();
    for (std::size_t test = 0; test < kTrialsOfEachWay * kWaysToCopy; ++test) {
      const std::int64_t nanoseconds = copy_once(copies, test % kWaysToCopy);
      if (nanoseconds < best) copies.best_way = test % kWaysToCopy;
      best = std::min(best, nanoseconds);
    }
  }
  return copy_once(*copies_, copies_->best_way);
}

}  // namespace fuselab::worker
