#include "harness/device/worker/yardstick.h"

#include <thread>

#include "harness/device/worker/affinity.h"
#include "harness/device/worker/arena.h"
#include "harness/device/worker/supervisor.h"

namespace fuselab::worker {
namespace {

using Words [[gnu::vector_size(16)]] = std::uint32_t;

constexpr std::size_t kMostThreads = 8;
constexpr int kRounds = 20;
constexpr std::size_t kChains = 256;
constexpr int kLinks = 6;
constexpr std::size_t kWords = 64 << 10;

// Many short chains of loads, branches and float steps. A core overlaps them as far as its buffers reach,
// and another thread on the same core halves those, just as it does for a kernel.
[[gnu::noinline, gnu::aligned(64)]] void compute() {
  std::array<volatile float, 2 * kChains> values{};
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t chain = 0; chain < kChains; ++chain) {
      volatile float value = values[chain];
      for (int link = 0; link < kLinks; ++link) {
        const float last = value;
        value = last > 1 ? last / 2 : last + 0.25F;
      }
      values[kChains + chain] = value;
    }
  }
}

// Plain loads and stores, as a kernel has; memcpy would choose a way of its own that spares the caches.
[[gnu::noinline, gnu::aligned(64)]] void stream(const Words* from, Words* to) {
  for (std::size_t word = 0; word < kWords; ++word) to[word] = from[word] + 1;
}

}  // namespace

void measure_yardsticks(protocol::Cost& cost) {
  const std::vector<std::int32_t> processors = allowed_processors();
  const std::size_t count = std::min(processors.size(), kMostThreads);
  static std::vector<Words> memory;
  memory.resize(count * 2 * kWords, Words{1});
  std::vector<std::array<double, 2>> rates(count);
  std::atomic<std::size_t> waiting = count;
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      run_on({processors[index * processors.size() / count]});
      Words* own = &memory[index * 2 * kWords];
      evict_from_caches(reinterpret_cast<const std::byte*>(own), 2 * kWords * sizeof(Words));
      for (--waiting; waiting > 0;) std::this_thread::yield();
      const std::int64_t start = monotonic_ns();
      compute();
      const std::int64_t middle = monotonic_ns();
      stream(own, own + kWords);
      rates[index] = {1.0 / static_cast<double>(middle - start + 1),
                      1.0 / static_cast<double>(monotonic_ns() - middle + 1)};
    });
  }
  for (std::thread& thread : threads) thread.join();
  // Threads that share out a kernel's work finish it at the sum of their rates.
  const auto mean_time = [&](std::size_t kind) {
    double sum = 0;
    for (const auto& rate : rates) sum += rate.at(kind);
    return static_cast<std::int64_t>(static_cast<double>(count) / sum);
  };
  cost.compute = mean_time(0);
  cost.memory = mean_time(1);
}

}  // namespace fuselab::worker
