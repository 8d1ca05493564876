#pragma once

#include <semaphore.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "harness/device/worker/affinity.h"

namespace fuselab::worker {

using Task = std::function<void()>;

// Threads that stay for the life of the process: starting one costs QEMU a millisecond.
class ThreadPool {
 public:
  // Starts all tasks at once, each on its own thread; gives the nanoseconds until the last ends.
  // With `pinned`, each thread stays on a processor of its own, as far as there are enough.
  std::int64_t run(const std::vector<Task>& tasks, bool pinned);

 private:
  struct Member {
    Member() {
      sem_init(&called, 0, 0);
      sem_init(&done, 0, 0);
    }

    // Not std::binary_semaphore, which can miss a wake-up in GCC 12's library.
    sem_t called{};
    sem_t done{};
    const Task* task = nullptr;
    std::optional<std::int32_t> processor;
    std::int64_t start = 0;
    std::int64_t end = 0;
  };

  void perform(Member& member);

  // The first is the calling thread.
  std::deque<Member> members_;
  std::vector<std::int32_t> processors_ = allowed_processors();
  std::atomic<std::size_t> waiting_ = 0;
};

}  // namespace fuselab::worker
