#pragma once

#include <vector>

namespace fuselab {

// A lasting change in a series of costs.
struct Step {
  // The first point after it.
  std::size_t position = 0;
  // The level after it, over the level before.
  double ratio = 1;
};

// `spread` is the usual standard deviation of one run's samples, as a share: 0 for counts, where every
// change is a step. A single point apart from its neighbours is no step, unless it is the last.
std::vector<Step> find_steps(const std::vector<double>& costs, double spread);

}  // namespace fuselab
