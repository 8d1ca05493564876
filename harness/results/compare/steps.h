#pragma once

#include <vector>

#include "harness/results/compare/change.h"

namespace fuselab {

// A lasting change in a series of costs.
struct Step {
  // The first point after it.
  std::size_t position = 0;
  // The level after it, over the level before.
  double ratio = 1;
};

// What a history keeps of a timing.
struct Level {
  double cost = 0;
  // The standard deviation of its samples, as a share: 0 for counts, where every change is a step.
  double spread = 0;
  double share_of_copy_rate = 0;
  // Their medians; 0 without.
  OfYardsticks yardsticks{};

  static Level of(const Timing& timing);
  bool is_count() const { return spread == 0; }
};

// The logarithms of what the costs would be, had the machine always been as fast as it usually is.
std::vector<double> steady_logs(const std::vector<Level>& levels);

// What the yardsticks explain is no step. Nor is a single point apart from its neighbours, unless it is the
// last.
std::vector<Step> find_steps(const std::vector<Level>& levels);

}  // namespace fuselab
