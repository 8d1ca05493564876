#include "harness/support/parallel.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "harness/support/errors.h"

namespace fuselab {

void in_parallel(std::size_t count, std::size_t lanes,
                 const std::function<void(std::size_t, std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::exception_ptr failure;
  std::once_flag failed;
  const auto work = [&](std::size_t lane) {
    try {
      for (std::size_t index = next++; index < count; index = next++) {
        throw_if_interrupted();
        task(index, lane);
      }
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> threads;
    for (std::size_t lane = 1; lane < std::min(lanes, count); ++lane) threads.emplace_back(work, lane);
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

std::size_t usable_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

double physical_memory_bytes() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

}  // namespace fuselab
