#include "harness/device/worker/affinity.h"

#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <utility>

namespace fuselab::worker {
namespace {

bool confine(pid_t thread, const std::vector<std::int32_t>& processors) {
  cpu_set_t set{};
  for (const std::int32_t processor : processors) CPU_SET(processor, &set);
  return sched_setaffinity(thread, sizeof set, &set) == 0;
}

}  // namespace

std::vector<std::int32_t> allowed_processors() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  std::vector<std::int32_t> processors;
  for (std::int32_t processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &set)) processors.push_back(processor);
  }
  return processors;
}

bool run_on(const std::vector<std::int32_t>& processors) { return confine(0, processors); }

void ThreadSpread::set(bool spread) {
  if (std::exchange(is_spread_, spread) == spread) return;
  std::set<pid_t> threads;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task", ignored))
    threads.insert(std::stoi(entry.path().filename()));
  threads.erase(getpid());
  std::size_t next = 0;
  for (const pid_t thread : threads)
    confine(thread, spread ? std::vector{processors_[next++ % processors_.size()]} : processors_);
}

}  // namespace fuselab::worker
