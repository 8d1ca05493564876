#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <optional>

#include "harness/device/worker/affinity.h"
#include "harness/device/worker/arena.h"
#include "harness/device/worker/gpu_clocks.h"
#include "harness/device/worker/opencl_buffers.h"
#include "harness/device/worker/opencl_image.h"
#include "harness/device/worker/opencl_streams.h"

namespace fuselab::worker {
namespace {

namespace fs = std::filesystem;

// While it lives, the working directory is a new folder that holds a build's files.
class SourceTree {
 public:
  explicit SourceTree(const protocol::Build& request) {
    fs::create_directories(request.folder);
    root_ = request.folder + "/XXXXXX";
    if (mkdtemp(root_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), request.folder);
    const fs::path root = root_;
    for (const protocol::File& link : request.links) {
      fs::create_directories(root / link.text);
      fs::create_directory_symlink(link.text, root / link.path);
    }
    for (const protocol::File& file : request.files) {
      fs::create_directories((root / file.path).parent_path());
      if (!(std::ofstream(root / file.path) << file.text << std::flush))
        throw std::system_error(errno, std::generic_category(), request.folder);
    }
    fs::current_path(root);
  }
  SourceTree(const SourceTree&) = delete;
  SourceTree& operator=(const SourceTree&) = delete;
  ~SourceTree() {
    std::error_code ignored;
    fs::current_path(before_, ignored);
    fs::remove_all(root_, ignored);
  }

 private:
  fs::path before_ = fs::current_path();
  std::string root_;
};

class OpenClDevice final : public Device {
 public:
  explicit OpenClDevice(cl_device_id device) : queue_(device), buffers_(queue_), info_(describe(device)) {
    // The clocks that Linux gives are not those of a graphics card.
    if (std::ranges::count(info_.features, "integrated_gpu") > 0) gpu_clocks_.emplace();
  }

  Memory memory() const override { return buffers_.memory(); }

  protocol::Built build(const protocol::Build& request) override {
    const SourceTree tree(request);
    OpenClProgram program(queue_, request.source, request.options + " -cl-kernel-arg-info");
    protocol::Built built{program.binary(), {}};
    for (const std::string& entry : request.entries) built.signatures.push_back(program.signature(entry));
    return built;
  }

  void load(const protocol::Load& request) override {
    programs_.try_emplace(request.program, queue_, request.binary);
  }

  void bind(const std::vector<Placed>& buffers) override {
    if (streams_) streams_->release_copies();
    buffers_.bind(buffers);
  }
  void upload(std::size_t buffer) override { buffers_.upload(buffer); }
  void download(std::size_t buffer) override { buffers_.download(buffer); }

  void run(const std::string& program, const Call& call) override {
    spread_.set(false);
    launch(program, call, false);
  }
  void run_all(std::span<const ProgramCall> calls) override {
    std::vector<Owned<cl_event>> events;
    for (const auto& [program, call] : calls) {
      std::deque<OpenClImage> images;
      cl_kernel kernel = kernel_for(*program, call, images);
      if (element_count(call.global) > 0) events.push_back(queue_.enqueue(kernel, call.global, call.local));
      for (const OpenClImage& image : images) image.write_back();
    }
    queue_.finish(events);
  }
  std::int64_t measure(const std::string& program, const Call& call, bool cold) override {
    spread_.set(memory() == Memory::host);
    return launch(program, call, cold);
  }
  std::int64_t measure_copy(std::int64_t bytes) override {
    spread_.set(memory() == Memory::host);
    return streams().measure_copy(bytes);
  }
  std::int64_t steady_sample(const std::function<std::int64_t()>& sample) override {
    return gpu_clocks_ ? gpu_clocks_->steady_sample(sample) : sample();
  }
  protocol::Clocks clocks(const protocol::Clocks& of_processors) override {
    protocol::Clocks clocks = info_.type == protocol::DeviceType::cpu ? of_processors
                              : gpu_clocks_                           ? gpu_clocks_->report()
                                                                      : protocol::Clocks{};
    clocks.lacks_profiling = !queue_.has_profiling;
    return clocks;
  }

 private:
  OpenClStreams& streams() { return streams_ ? *streams_ : streams_.emplace(queue_, memory()); }

  void set_argument(cl_kernel kernel, cl_uint index, const Argument& argument,
                    std::deque<OpenClImage>& images) const {
    cl_mem memory = argument.buffer >= 0 ? buffers_.view(argument.buffer) : nullptr;
    const auto set = [&](std::size_t size, const void* value) {
      const cl_int code = FUSELAB_CL(clSetKernelArg)(kernel, index, size, value);
      if (code == CL_INVALID_ARG_SIZE || code == CL_INVALID_ARG_VALUE || code == CL_INVALID_MEM_OBJECT) {
        throw Refusal(protocol::Refusal::build_failed,
                      "args do not match the kernel's signature: parameter " + std::to_string(index + 1) +
                          " has another type or size");
      }
      check(code, "setting an argument");
    };
    switch (argument.kind) {
      case ArgumentKind::image:
        memory = images.emplace_back(queue_, memory, buffers_.placed().at(argument.buffer), argument).get();
        [[fallthrough]];
      case ArgumentKind::pointer:
        return set(sizeof(cl_mem), &memory);
      case ArgumentKind::local:
        return set(std::max<std::int64_t>(argument.integer, 1), nullptr);
      default:
        return set(argument.bytes.size(), argument.bytes.data());
    }
  }

  // With its arguments set, and its buffers sent.
  cl_kernel kernel_for(const std::string& program, const Call& call, std::deque<OpenClImage>& images) {
    cl_kernel kernel = programs_.at(program).kernel(call.entry);
    buffers_.before_launch();
    cl_uint index = 0;
    for (const Argument& argument : call.shares.at(0)) set_argument(kernel, index++, argument, images);
    check_limits(queue_, kernel, call.local);
    return kernel;
  }

  std::int64_t launch(const std::string& program, const Call& call, bool cold) {
    std::deque<OpenClImage> images;
    cl_kernel kernel = kernel_for(program, call, images);
    if (cold && memory() == Memory::host && images.empty()) {
      for (const Placed& buffer : buffers_.placed()) evict_from_caches(buffer.data, buffer.bytes);
    } else if (cold) {
      streams().flush_caches();
    }
    if (element_count(call.global) == 0) return FUSELAB_CL(clFinish)(queue_.commands.get());
    const std::int64_t nanoseconds = launch_or_refuse(kernel, call);
    for (const OpenClImage& image : images) image.write_back();
    return nanoseconds;
  }

  // A GPU that was reset gives the same error as a work-group that is too large. It is a limit only if the
  // queue still works, and the launch is refused again.
  std::int64_t launch_or_refuse(cl_kernel kernel, const Call& call) {
    try {
      return queue_.launch(kernel, call.global, call.local);
    } catch (const Refusal& refusal) {
      if (refusal.reason() != protocol::Refusal::beyond_limits) throw;
    }
    streams().require_working_queue();
    return queue_.launch(kernel, call.global, call.local);
  }

  Queue queue_;
  std::optional<OpenClStreams> streams_;
  std::map<std::string, OpenClProgram> programs_;
  OpenClBuffers buffers_;
  ThreadSpread spread_;
  protocol::DeviceInfo info_;
  std::optional<GpuClocks> gpu_clocks_;
};

}  // namespace

std::unique_ptr<Device> open_opencl_device(std::size_t index) {
  return std::make_unique<OpenClDevice>(all_devices().at(index));
}

}  // namespace fuselab::worker
