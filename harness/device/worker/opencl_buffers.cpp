#include "harness/device/worker/opencl_buffers.h"

#include "harness/device/worker/supervisor.h"

namespace fuselab::worker {
namespace {

// Tried rather than assumed: a driver is free to work on a copy of a host pointer's memory.
bool works_in_place(const Queue& queue) {
  if (describe(queue.device).type != protocol::DeviceType::cpu) return false;
  alignas(256) std::array<cl_uint, 64> words{};
  const Owned<cl_mem> buffer = queue.allocate(sizeof words, words.data());
  const cl_uint one = 1;
  FUSELAB_CL(clEnqueueFillBuffer)
  (queue.commands.get(), buffer.get(), &one, sizeof one, 0, sizeof words, 0, nullptr, nullptr);
  FUSELAB_CL(clFinish)(queue.commands.get());
  return words.back() == one;
}

std::int64_t with_guards(const Placed& buffer) { return buffer.bytes + 2 * buffer.guard; }

// Empty if the buffers are too large to share an allocation, or have no guards to part them.
Shape pooled_starts(const std::vector<Placed>& buffers) {
  Shape starts{0};
  for (const Placed& buffer : buffers) {
    starts.push_back(starts.back() + pooled_bytes(with_guards(buffer)));
    if (buffer.guard == 0 || starts.back() > kMostPooledBytes) return {};
  }
  return starts;
}

}  // namespace

OpenClBuffers::OpenClBuffers(const Queue& queue)
    : queue_(queue), memory_(works_in_place(queue) ? Memory::host : Memory::device) {}

// Allocating on a GPU is slow, so each allocation is kept and only ever grows.
cl_mem OpenClBuffers::allocation(std::size_t index, std::int64_t bytes) {
  if (allocations_.size() <= index) allocations_.resize(index + 1);
  Allocation& kept = allocations_[index];
  if (kept.bytes < bytes) {
    status().held_bytes -= kept.bytes;
    kept = {};
    kept = {queue_.allocate(round_up(bytes, 1 << 20)), round_up(bytes, 1 << 20)};
    // Some drivers keep a copy in the host's memory.
    status().held_bytes += kept.bytes;
  }
  return kept.memory.get();
}

void OpenClBuffers::bind(const std::vector<Placed>& buffers) {
  FUSELAB_CL(clFinish)(queue_.commands.get());
  placed_ = buffers;
  views_.clear();
  starts_ = memory_ == Memory::device ? pooled_starts(buffers) : Shape{};
  unsent_begin_ = unsent_end_ = 0;
  staging_is_current_ = false;
  if (pooled()) staging_.resize(std::max<std::size_t>(staging_.size(), starts_.back()));
  for (const Placed& buffer : buffers) {
    const std::size_t index = views_.size();
    if (memory_ == Memory::host) {
      views_.push_back(queue_.allocate(buffer.bytes, buffer.data));
    } else if (buffer.guard == 0) {
      views_.push_back(queue_.allocate(buffer.bytes));
    } else {
      const cl_buffer_region region{static_cast<std::size_t>((pooled() ? starts_[index] : 0) + buffer.guard),
                                    std::max<std::size_t>(buffer.bytes, 1)};
      cl_mem parent = pooled() ? allocation(0, kMostPooledBytes) : allocation(index, with_guards(buffer));
      views_.push_back(create("making a sub-buffer", FUSELAB_CL(clCreateSubBuffer), parent, CL_MEM_READ_WRITE,
                              CL_BUFFER_CREATE_TYPE_REGION, &region));
    }
  }
}

void OpenClBuffers::upload(std::size_t buffer) {
  const Placed& placed = placed_[buffer];
  if (memory_ == Memory::host) return;
  if (!pooled()) {
    return queue_.write(placed.guard > 0 ? allocations_[buffer].memory.get() : view(buffer),
                        placed.data - placed.guard, with_guards(placed), false);
  }
  // What lies between two uploads may be newer on the device.
  if (starts_[buffer] != unsent_end_) {
    before_launch();
    unsent_begin_ = starts_[buffer];
  }
  std::memcpy(&staging_[starts_[buffer]], placed.data - placed.guard, with_guards(placed));
  unsent_end_ = starts_[buffer + 1];
}

void OpenClBuffers::before_launch() {
  staging_is_current_ = false;
  if (unsent_end_ == unsent_begin_) return;
  queue_.write(allocations_[0].memory.get(), &staging_[unsent_begin_], unsent_end_ - unsent_begin_, false,
               unsent_begin_);
  unsent_begin_ = unsent_end_ = 0;
}

void OpenClBuffers::download(std::size_t buffer) {
  const Placed& placed = placed_[buffer];
  if (memory_ == Memory::host) return;
  if (!pooled())
    return queue_.read(allocations_[buffer].memory.get(), placed.data - placed.guard, with_guards(placed));
  // Reading would overwrite what upload() has held back.
  if (unsent_end_ != unsent_begin_) before_launch();
  if (!staging_is_current_) queue_.read(allocations_[0].memory.get(), staging_.data(), starts_.back());
  staging_is_current_ = true;
  std::memcpy(placed.data - placed.guard, &staging_[starts_[buffer]], with_guards(placed));
}

}  // namespace fuselab::worker
