#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <thread>

#include "harness/device/worker/arena.h"
#include "harness/device/worker/cores.h"
#include "harness/device/worker/neon_call.h"
#include "harness/device/worker/qemu_plugin/markers.h"
#include "harness/device/worker/supervisor.h"
#include "harness/device/worker/thread_pool.h"

namespace fuselab::worker {
namespace {

#if defined(__aarch64__)
constexpr bool kIsAArch64 = true;
#else
constexpr bool kIsAArch64 = false;
#endif

void do_nothing() {}

class NeonDevice final : public Device {
 public:
  explicit NeonDevice(bool counts_instructions) : counts_instructions_(counts_instructions) {
    if (counts_instructions && pipe(counts_.data()) != 0)
      throw std::runtime_error("cannot make a pipe for instruction counts");
  }

  Memory memory() const override { return Memory::host; }

  protocol::Built build(const protocol::Build& /*request*/) override {
    throw std::logic_error("the driver compiles NEON kernels");
  }

  void load(const protocol::Load& request) override {
    // The descriptor stays open: the loader tells libraries apart by their path.
    const int file = memfd_create("kernel", MFD_CLOEXEC);
    if (file < 0 || write(file, request.binary.data(), request.binary.size()) != std::ssize(request.binary)) {
      throw std::runtime_error("cannot hold a kernel's shared object in memory");
    }
    void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw Refusal(protocol::Refusal::build_failed, dlerror());
    libraries_[request.program] = library;
  }

  void bind(const std::vector<Placed>& buffers) override { buffers_ = buffers; }

  void run(const std::string& program, const Call& call) override {
    std::vector<Task> tasks;
    for (const NeonCall& share : shares(program, call))
      tasks.emplace_back([share] { share.with_register_check(); });
    threads_.run(tasks, false);
  }

  std::int64_t measure(const std::string& program, const Call& call) override {
    const Task overhead = NeonCall(reinterpret_cast<void*>(&do_nothing), {}, {});
    const std::vector<NeonCall> all = shares(program, call);
    return cost({all.begin(), all.end()}, buffers_, overhead);
  }

  std::int64_t measure_copy(std::int64_t bytes) override {
    copied_.resize(2 * bytes, std::byte{1});
    const std::int64_t threads = counts_instructions_ ? 1 : std::ssize(allowed_processors());
    std::vector<Task> copies;
    for (std::int64_t thread = 0; thread < threads; ++thread) {
      std::byte* from = copied_.data() + bytes * thread / threads;
      const std::int64_t length = bytes * (thread + 1) / threads - bytes * thread / threads;
      copies.emplace_back([=] { std::memcpy(from + bytes, from, length); });
    }
    return cost(copies, {{copied_.data(), 2 * bytes}}, do_nothing);
  }

 private:
  std::vector<NeonCall> shares(const std::string& program, const Call& call) const {
    void* function = dlsym(libraries_.at(program), call.entry.c_str());
    if (function == nullptr) {
      throw Refusal(protocol::Refusal::build_failed,
                    "the source defines no global extern \"C\" function " + call.entry);
    }
    std::vector<NeonCall> all;
    all.reserve(call.shares.size());
    for (const std::vector<Argument>& share : call.shares) all.emplace_back(function, share, buffers_);
    return all;
  }

  // Not inlined, so that the code around the task is the same for the kernel and for the overhead.
  [[gnu::noinline]] std::int64_t count(const Task& task) const {
    syscall(kStartCounting);
    task();
    syscall(kStopCounting, counts_[1]);
    std::int64_t instructions = 0;
    if (read(counts_[0], &instructions, sizeof instructions) != sizeof instructions) {
      throw std::runtime_error("QEMU's plugin sent no count");
    }
    return instructions;
  }

  std::int64_t cost(const std::vector<Task>& tasks, const std::vector<Placed>& memory, const Task& overhead) {
    if (!counts_instructions_) {
      for (const Placed& buffer : memory) evict_from_caches(buffer.data, buffer.bytes);
      return threads_.run(tasks, true);
    }
    // The overhead includes the one instruction that any function needs to return.
    const std::int64_t around = count(overhead) - 1;
    std::int64_t total = 0;
    for (const Task& task : tasks) total += count(task) - around;
    return total;
  }

  bool counts_instructions_;
  std::array<int, 2> counts_{};
  std::map<std::string, void*> libraries_;
  std::vector<Placed> buffers_;
  Bytes copied_;
  ThreadPool threads_;
};

}  // namespace

std::vector<protocol::DeviceInfo> list_neon_devices() {
  if (!kIsAArch64) return {};
  constexpr unsigned long kHalfArithmetic = 1UL << 10U;
  constexpr unsigned long kDotProduct = 1UL << 20U;
  std::vector<std::string> features;
  if ((getauxval(AT_HWCAP) & kHalfArithmetic) != 0) features.emplace_back("fp16");
  if ((getauxval(AT_HWCAP) & kDotProduct) != 0) features.emplace_back("dotprod");
  std::vector<protocol::DeviceInfo> devices;
  for (const CoreType& type : core_types(allowed_processors())) {
    devices.push_back({type.model, "Linux", "", protocol::DeviceType::cpu, std::ssize(type.processors),
                       host_memory_bytes(), host_memory_bytes(), features, type.processors});
  }
  return devices;
}

std::unique_ptr<Device> open_neon_device(bool counts_instructions) {
  if (!kIsAArch64) throw std::runtime_error("this worker is not built for AArch64");
  return std::make_unique<NeonDevice>(counts_instructions);
}

}  // namespace fuselab::worker
