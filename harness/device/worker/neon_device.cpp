#include <pthread.h>

#include <deque>
#include <map>

#include "harness/device/worker/arena.h"
#include "harness/device/worker/cores.h"
#include "harness/device/worker/counter/markers.h"
#include "harness/device/worker/neon_call.h"
#include "harness/device/worker/neon_cpu.h"
#include "harness/device/worker/shared_object.h"
#include "harness/device/worker/supervisor.h"
#include "harness/device/worker/thread_pool.h"
#include "harness/spec/cpu_target.h"

namespace fuselab::worker {
namespace {

// A launch under QEMU's log gets this many times the timeout.
constexpr std::int64_t kLoggedTimeoutFactor = 16;

class NeonDevice final : public Device {
 public:
  explicit NeonDevice(bool counts_instructions) : counts_instructions_(counts_instructions) {
    if (counts_instructions) pthread_atfork(nullptr, nullptr, counter::leave_log);
    explain_illegal_instructions();
  }

  Memory memory() const override { return Memory::host; }
  bool has_static_variables() const override { return true; }

  protocol::Built build(const protocol::Build& /*request*/) override {
    throw std::logic_error("the driver compiles NEON kernels");
  }

  void load(const protocol::Load& request) override {
    libraries_[request.program] = open_shared_object(request.binary);
  }

  void bind(const std::vector<Placed>& buffers) override { buffers_ = buffers; }

  void run(const std::string& program, const Call& call) override {
    const std::deque<NeonCall> all = shares(program, call, false);
    threads_.run(tasks_of(call, all), false);
  }

  std::int64_t measure(const std::string& program, const Call& call, bool cold) override {
    const std::deque<NeonCall> all = shares(program, call, true);
    return cost(tasks_of(call, all), cold ? buffers_ : std::vector<Placed>{});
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
    return cost(copies, {{copied_.data(), 2 * bytes}});
  }

 private:
  std::deque<NeonCall> shares(const std::string& program, const Call& call, bool is_timed) const {
    void* function = entry_address(libraries_.at(program), call.entry);
    std::deque<NeonCall> all;
    for (const std::vector<Argument>& share : call.shares)
      all.emplace_back(function, share, buffers_, is_timed);
    return all;
  }

  static std::vector<Task> tasks_of(const Call& call, const std::deque<NeonCall>& all) {
    std::vector<Task> tasks;
    tasks.reserve(all.size());
    for (const NeonCall& share : all) {
      tasks.emplace_back([&call, &share] {
        set_vector_length(call);
        share();
      });
    }
    return tasks;
  }

  std::int64_t cost(const std::vector<Task>& tasks, const std::vector<Placed>& memory) {
    if (!counts_instructions_) {
      for (const Placed& buffer : memory) evict_from_caches(buffer.data, buffer.bytes);
      return threads_.run(tasks, true);
    }
    status().deadline_ns = monotonic_ns() + kLoggedTimeoutFactor * status().timeout_ns;
    const std::int64_t overhead = counter::count_instructions([] {});
    std::int64_t total = 0;
    for (const Task& task : tasks) total += counter::count_instructions(task) - overhead;
    return total;
  }

  bool counts_instructions_;
  std::map<std::string, void*> libraries_;
  std::vector<Placed> buffers_;
  Bytes copied_;
  ThreadPool threads_;
};

}  // namespace

std::vector<protocol::DeviceInfo> list_neon_devices() {
  const CpuTarget* target = native_target(this_machine());
  if (target == nullptr) return {};
  if ((getauxval(AT_HWCAP) & target->baseline_hwcaps) != target->baseline_hwcaps)
    throw std::runtime_error("this CPU lacks NEON or VFPv4, which every Armv7 kernel is built for");
  std::vector<std::string> features;
  for (const CpuFeature& feature : target->features) {
    if (has_feature(feature)) features.emplace_back(feature.name);
  }
  std::vector<protocol::DeviceInfo> devices;
  for (const CoreType& type : core_types(*target, allowed_processors())) {
    devices.push_back({type.model, "Linux", "", protocol::DeviceType::cpu, std::ssize(type.processors),
                       host_memory_bytes(), host_memory_bytes(), features, type.processors});
    devices.back().vector_lengths = vector_lengths(VectorMode::scalable);
    devices.back().streaming_lengths = vector_lengths(VectorMode::streaming);
  }
  return devices;
}

std::unique_ptr<Device> open_neon_device(bool counts_instructions) {
  if (native_target(this_machine()) == nullptr) throw std::runtime_error("this worker runs no CPU kernels");
  return std::make_unique<NeonDevice>(counts_instructions);
}

}  // namespace fuselab::worker
