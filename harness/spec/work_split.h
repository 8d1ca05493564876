// How a launch's work is divided. Generated libraries hold this file too.
#pragma once

#include "reference/tensor/tensor.h"

namespace fuselab {

// Leaves the local size to the driver if it has a 0, and otherwise rounds the global size up to it.
inline void fit_work_groups(Shape& global, Shape& local) {
  if (std::ranges::find(local, 0) != local.end()) local.clear();
  for (std::size_t dimension = 0; dimension < local.size(); ++dimension)
    global[dimension] = round_up(global[dimension], local[dimension]);
}

inline std::int64_t thread_count(std::int64_t work, std::int64_t most) {
  return std::clamp<std::int64_t>(work, 1, most);
}

// A thread's share ends where that of the next begins.
inline std::int64_t share_begin(std::int64_t work, std::int64_t threads, std::int64_t thread) {
  return work * thread / threads;
}

}  // namespace fuselab
