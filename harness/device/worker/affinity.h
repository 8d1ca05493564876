#pragma once

#include <cstdint>
#include <vector>

namespace fuselab::worker {

// The processors that the process may use.
std::vector<std::int32_t> allowed_processors();
// Narrows them, for the calling thread and those that it starts. False if the system refuses.
bool run_on(const std::vector<std::int32_t>& processors);

// While it is spread, each thread but the first stays on one processor. Left to the scheduler, the threads
// of a short launch often wake on the same one, and take twice as long.
class ThreadSpread {
 public:
  void set(bool spread);

 private:
  std::vector<std::int32_t> processors_ = allowed_processors();
  bool is_spread_ = false;
};

}  // namespace fuselab::worker
