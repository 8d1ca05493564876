#pragma once

#include <memory>
#include <mutex>

#include "harness/check/trial.h"

namespace fuselab {

// Lets threads and stages share a trial for as long as one of them holds it. A worker that has been
// sent it then need not be sent it again.
class TrialCache {
 public:
  // For a recipe without `adjust`. Any thread may call this.
  std::shared_ptr<const Trial> get(const Problem& problem, const Recipe& recipe);

 private:
  struct Slot {
    Case c;
    Recipe recipe;
    std::mutex making{};
    std::optional<Trial> trial{};
  };

  std::mutex mutex_;
  std::vector<std::weak_ptr<Slot>> slots_;
};

}  // namespace fuselab
