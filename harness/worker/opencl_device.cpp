#include <deque>
#include <optional>

#include "harness/worker/arena.h"
#include "harness/worker/opencl_image.h"
#include "harness/worker/opencl_streams.h"
#include "harness/worker/supervisor.h"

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

class OpenClDevice final : public Device {
 public:
  explicit OpenClDevice(cl_device_id device)
      : queue_(device), memory_(works_in_place(queue_) ? Memory::host : Memory::device) {}

  Memory memory() const override { return memory_; }

  protocol::Built build(const protocol::Build& request) override {
    OpenClProgram program(queue_, request.source, request.options + " -cl-kernel-arg-info");
    protocol::Built built{program.binary(), {}};
    for (const std::string& entry : request.entries) built.signatures.push_back(program.signature(entry));
    return built;
  }

  void load(const protocol::Load& request) override {
    programs_.try_emplace(request.program, queue_, request.binary);
  }

  void bind(const std::vector<Placed>& buffers) override {
    FUSELAB_CL(clFinish)(queue_.commands.get());
    placed_ = buffers;
    views_.clear();
    for (const Placed& buffer : buffers) {
      if (memory_ == Memory::host) {
        views_.push_back(queue_.allocate(buffer.bytes, buffer.data));
      } else if (buffer.guard == 0) {
        views_.push_back(queue_.allocate(buffer.bytes));
      } else {
        const cl_buffer_region region{static_cast<std::size_t>(buffer.guard),
                                      std::max<std::size_t>(buffer.bytes, 1)};
        views_.push_back(create("making a sub-buffer", FUSELAB_CL(clCreateSubBuffer),
                                with_guards(views_.size()), CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION,
                                &region));
      }
    }
  }

  void upload(std::size_t buffer) override {
    const Placed& placed = placed_[buffer];
    if (memory_ == Memory::host) return;
    queue_.write(placed.guard > 0 ? with_guards(buffer) : views_[buffer].get(), placed.data - placed.guard,
                 placed.bytes + 2 * placed.guard, false);
  }

  void download(std::size_t buffer) override {
    const Placed& placed = placed_[buffer];
    if (memory_ == Memory::device)
      queue_.read(with_guards(buffer), placed.data - placed.guard, placed.bytes + 2 * placed.guard);
  }

  void run(const std::string& program, const Call& call) override { launch(program, call, false); }
  std::int64_t measure(const std::string& program, const Call& call) override {
    return launch(program, call, true);
  }
  std::int64_t measure_copy(std::int64_t bytes) override { return streams().measure_copy(bytes); }

 private:
  struct Allocation {
    Owned<cl_mem> memory;
    std::int64_t bytes = 0;
  };

  OpenClStreams& streams() { return streams_ ? *streams_ : streams_.emplace(queue_); }

  // Allocating on a GPU is slow, so each buffer's memory is kept and only ever grows.
  cl_mem with_guards(std::size_t buffer) {
    if (allocations_.size() <= buffer) allocations_.resize(buffer + 1);
    Allocation& allocation = allocations_[buffer];
    const std::int64_t bytes = placed_[buffer].bytes + 2 * placed_[buffer].guard;
    if (allocation.bytes < bytes) {
      status().held_bytes -= allocation.bytes;
      allocation = {};
      allocation = {queue_.allocate(round_up(bytes, 1 << 20)), round_up(bytes, 1 << 20)};
      // Some drivers keep a copy in the host's memory.
      status().held_bytes += allocation.bytes;
    }
    return allocation.memory.get();
  }

  void set_argument(cl_kernel kernel, cl_uint index, const Argument& argument,
                    std::deque<OpenClImage>& images) const {
    cl_mem memory = argument.buffer >= 0 ? views_.at(argument.buffer).get() : nullptr;
    const auto set = [&](std::size_t size, const void* value) {
      const cl_int code = FUSELAB_CL(clSetKernelArg)(kernel, index, size, value);
      if (code == CL_INVALID_ARG_SIZE || code == CL_INVALID_ARG_VALUE || code == CL_INVALID_MEM_OBJECT) {
        throw Refusal(protocol::Refusal::build_failed,
                      "args do not match the kernel's signature: parameter " + std::to_string(index + 1) +
                          " has another type");
      }
      check(code, "setting an argument");
    };
    switch (argument.kind) {
      case ArgumentKind::image:
        memory = images.emplace_back(queue_, memory, placed_.at(argument.buffer), argument).get();
        [[fallthrough]];
      case ArgumentKind::pointer:
        return set(sizeof(cl_mem), &memory);
      case ArgumentKind::local:
        return set(std::max<std::int64_t>(argument.integer, 1), nullptr);
      case ArgumentKind::float32:
        return set(sizeof argument.real, &argument.real);
      default:
        // The low half comes first on a little-endian host.
        return set(argument.kind == ArgumentKind::int64 ? 8 : 4, &argument.integer);
    }
  }

  std::int64_t launch(const std::string& program, const Call& call, bool cold) {
    cl_kernel kernel = programs_.at(program).kernel(call.entry);
    std::deque<OpenClImage> images;
    cl_uint index = 0;
    for (const Argument& argument : call.shares.at(0)) set_argument(kernel, index++, argument, images);
    check_limits(queue_, kernel, call.local);
    if (element_count(call.global) == 0) return FUSELAB_CL(clFinish)(queue_.commands.get());
    if (cold && memory_ == Memory::host && images.empty()) {
      for (const Placed& buffer : placed_) evict_from_caches(buffer.data, buffer.bytes);
    } else if (cold) {
      streams().flush_caches();
    }
    const std::int64_t nanoseconds = queue_.finish(queue_.enqueue(kernel, call.global, call.local));
    for (const OpenClImage& image : images) image.write_back();
    return nanoseconds;
  }

  Queue queue_;
  Memory memory_;
  std::optional<OpenClStreams> streams_;
  std::map<std::string, OpenClProgram> programs_;
  std::vector<Placed> placed_;
  std::vector<Allocation> allocations_;
  std::vector<Owned<cl_mem>> views_;
};

}  // namespace

std::unique_ptr<Device> open_opencl_device(std::size_t index) {
  return std::make_unique<OpenClDevice>(all_devices().at(index));
}

}  // namespace fuselab::worker
