#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace fuselab {

// The processors that this process may run on.
inline std::size_t usable_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

// Runs task(index, lane) for every index below `count`, on up to `lanes` threads. No two tasks use
// one lane at a time. The first exception stops further tasks, and is thrown again here.
inline void on_threads(std::size_t count, std::size_t lanes,
                       const std::function<void(std::size_t index, std::size_t lane)>& task) {
  std::atomic<std::size_t> next = 0;
  std::exception_ptr failure;
  std::once_flag failed;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  const auto work = [&](std::size_t lane) {
    attempt([&] {
      for (std::size_t index = next++; index < count; index = next++) task(index, lane);
    });
  };
  std::vector<std::thread> threads;
  attempt([&] {
    for (std::size_t lane = 1; lane < std::min(lanes, count); ++lane) threads.emplace_back(work, lane);
  });
  work(0);
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

// The indices from `begin` up to, but not including, `end`.
struct Interval {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
  bool holds(std::int64_t index) const { return index >= begin && index < end; }
};

// So many elements take a thread far longer than its start does.
inline constexpr std::int64_t kBlockElements = 1 << 15;

// Cuts the interval into blocks of `block` indices, and shares them among all processors.
inline void for_each_block(Interval all, const std::function<void(Interval)>& visit,
                           std::int64_t block = kBlockElements) {
  if (all.size() <= block) return visit(all);
  on_threads((all.size() + block - 1) / block, usable_processors(), [&](std::size_t number, std::size_t) {
    const std::int64_t begin = all.begin + static_cast<std::int64_t>(number) * block;
    visit({begin, std::min(all.end, begin + block)});
  });
}

// What `result_of` gives for each block of the indices below `count`, in order. It is meant for light work,
// so the blocks are larger.
inline auto map_blocks(std::int64_t count, const std::invocable<Interval> auto& result_of) {
  constexpr std::int64_t kBlock = 4 * kBlockElements;
  std::vector<decltype(result_of(Interval{}))> results(
      std::max<std::int64_t>(1, (count + kBlock - 1) / kBlock));
  for_each_block(
      {0, count}, [&](Interval block) { results[block.begin / kBlock] = result_of(block); }, kBlock);
  return results;
}

}  // namespace fuselab
