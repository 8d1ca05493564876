// Runs kernels on the CPU.
#include <chrono>
#include <thread>

#include "harness/library/runtime/device.h"
#include "harness/spec/cpu_target.h"
#include "harness/spec/work_split.h"

namespace fuselab::library {
namespace {

void start_threads(void* /*pool*/, void (*task)(void*, std::size_t), void* data, std::size_t count) {
  const auto join = [](std::vector<std::thread>* started) {
    for (std::thread& thread : *started) thread.join();
  };
  std::vector<std::thread> threads;
  const std::unique_ptr<std::vector<std::thread>, decltype(join)> joins(&threads, join);
  for (std::size_t index = 1; index < count; ++index) threads.emplace_back(task, data, index);
  task(data, 0);
}

class NeonLauncher final : public Launcher {
 public:
  NeonLauncher(const Plan& plan, const Values& values, prefix_run_threads run_threads, void* pool)
      : plan_(plan), values_(values), run_threads_(run_threads), pool_(pool) {}

  void prepare(std::span<void* const> memory) override {
    for (const CallPlan& call : plan_.prepare) launch(call, memory);
  }

  void run(std::span<void* const> memory) override {
    const auto start = std::chrono::steady_clock::now();
    for (const CallPlan& call : plan_.steps) launch(call, memory);
    last_ = std::chrono::steady_clock::now() - start;
  }

  std::int64_t nanoseconds() override {
    if (last_.count() < 0) refuse("the layer has not run");
    return last_.count();
  }

 private:
  void launch(const CallPlan& call, std::span<void* const> memory) const {
    const auto work = static_cast<std::int64_t>(call.work);
    const std::int64_t threads = thread_count(work, static_cast<std::int64_t>(call.threads));
    auto share = [&](std::int64_t thread) {
      Values values = values_;
      values.begin = share_begin(work, threads, thread);
      values.end = share_begin(work, threads, thread + 1);
      call.call(values, memory.data());
    };
    if (threads == 1) return share(0);
    const auto task = [](void* data, std::size_t thread) { (*static_cast<decltype(share)*>(data))(thread); };
    run_threads_(pool_, task, &share, threads);
  }

  const Plan& plan_;
  const Values& values_;
  prefix_run_threads run_threads_;
  void* pool_;
  std::chrono::nanoseconds last_{-1};
};

class NeonDevice final : public Device {
 public:
  NeonDevice(prefix_run_threads run_threads, void* pool)
      : run_threads_(run_threads != nullptr ? run_threads : start_threads), pool_(pool) {
    key = "neon:";
    if (target_ == nullptr || (getauxval(AT_HWCAP) & target_->baseline_hwcaps) != target_->baseline_hwcaps)
      throw Error(PREFIX_DEVICE_ERROR, "this CPU cannot run the NEON kernels");
  }

  bool has(const std::string& feature) const override {
    return std::ranges::any_of(target_->features, [&](const CpuFeature& known) {
      return known.name == feature &&
             (std::uint64_t{getauxval(known.hwcap_entry)} >> known.hwcap_bit & 1U) != 0;
    });
  }

  std::shared_ptr<void> allocate(std::size_t bytes, void* content) const override {
    constexpr std::align_val_t kAlignment{256};
    const std::shared_ptr<void> memory(operator new(bytes, kAlignment),
                                       [](void* own) { operator delete(own, kAlignment); });
    if (content != nullptr) std::memcpy(memory.get(), content, bytes);
    return memory;
  }

  void inspect(const char* tensor, void* memory, std::size_t /*bytes*/, DType dtype) const override {
    if (reinterpret_cast<std::uintptr_t>(memory) % traits(dtype).bytes != 0)
      refuse(tensor + std::string(" is not aligned to its type"));
  }

  std::unique_ptr<Launcher> load(const Plan& plan, const Values& values) override {
    return std::make_unique<NeonLauncher>(plan, values, run_threads_, pool_);
  }

 private:
  const CpuTarget* target_ = native_target(this_machine());
  prefix_run_threads run_threads_;
  void* pool_;
};

}  // namespace

extern "C" prefix_status prefix_open_neon(prefix_run_threads run_threads, void* pool,
                                          const prefix_options* options, prefix_context** context) {
  return guarded(
      [&] { open(std::make_shared<NeonDevice>(run_threads, pool), neon_rows(), options, context); });
}

}  // namespace fuselab::library
