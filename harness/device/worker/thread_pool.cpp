#include "harness/device/worker/thread_pool.h"

#include <cfenv>
#include <thread>

#include "harness/device/worker/supervisor.h"

namespace fuselab::worker {

void ThreadPool::perform(Member& member) {
  // An earlier kernel may have left subnormals off, as a library built with -ffast-math does.
  std::fesetenv(FE_DFL_ENV);
  // Any real program has rounded before. QEMU uses the host's floating point only once this flag is set.
  std::feraiseexcept(FE_INEXACT);
  if (member.processor) run_on({*member.processor});
  for (--waiting_; waiting_ > 0;) std::this_thread::yield();
  member.start = monotonic_ns();
  (*member.task)();
  member.end = monotonic_ns();
  if (member.processor) run_on(processors_);
  std::fesetenv(FE_DFL_ENV);
}

std::int64_t ThreadPool::run(const std::vector<Task>& tasks, bool pinned) {
  if (members_.empty()) members_.emplace_back();
  while (members_.size() < tasks.size()) {
    std::thread([this, &member = members_.emplace_back()] {
      while (true) {
        while (sem_wait(&member.called) != 0) continue;
        perform(member);
        sem_post(&member.done);
      }
    }).detach();
  }
  waiting_ = tasks.size();
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    members_[index].task = &tasks[index];
    // From the last one down, since the first processor takes most interrupts.
    members_[index].processor =
        pinned ? std::optional(processors_.rbegin()[static_cast<std::ptrdiff_t>(index % processors_.size())])
               : std::nullopt;
    if (index > 0) sem_post(&members_[index].called);
  }
  perform(members_.front());
  std::int64_t start = members_.front().start;
  std::int64_t end = members_.front().end;
  for (std::size_t index = 1; index < tasks.size(); ++index) {
    while (sem_wait(&members_[index].done) != 0) continue;
    start = std::min(start, members_[index].start);
    end = std::max(end, members_[index].end);
  }
  return end - start;
}

}  // namespace fuselab::worker
