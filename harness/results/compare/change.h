#pragma once

#include "harness/results/result.h"

namespace fuselab {

// How a time has changed between two runs, as the logarithm of the ratio.
struct Change {
  double value = 0;
  // Its variance from the samples alone, and from what may shift all samples of a run together.
  double sampling_variance = 0;
  double shared_variance = 0;
  // Degrees of freedom of the sampling variance.
  double freedom = 1;

  double variance() const { return sampling_variance + shared_variance; }
  // Half the width of an interval whose end is wrong with a chance of `risk`.
  double margin(double risk) const;
};

inline bool have_yardsticks(const Timing& before, const Timing& after) {
  return !before.yardsticks[0].empty() && !after.yardsticks[0].empty();
}

// Where samples have yardsticks, it takes out as much of their change as the kernel will have followed.
Change estimate_change(const Timing& before, const Timing& after);

// The standard deviation that normal values would have; outliers do not move it.
double robust_spread(std::vector<double> values);

}  // namespace fuselab
