#pragma once

#include <map>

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
  // From a history: how far each earlier run lay from its level, and the number of runs behind the present
  // level.
  std::map<std::size_t, double> residuals{};
  double level_runs = 0;

  // Takes the sampling variance from the residuals, which hold all that differs from run to run.
  void measure_noise();
  double variance() const { return sampling_variance + shared_variance; }
  // Half the width of an interval whose end is wrong with a chance of `risk`.
  double margin(double risk) const;
};

using Positions = std::vector<std::size_t>;

// For each earlier run that has at least `fewest` of these results, their residuals in it.
std::map<std::size_t, std::vector<double>> residuals_by_run(const std::vector<Change>& changes,
                                                            const Positions& positions, std::size_t fewest);

inline bool have_yardsticks(const Timing& before, const Timing& after) {
  return !before.yardsticks[0].empty() && !after.yardsticks[0].empty();
}

// For the yardstick of arithmetic and that of memory.
using OfYardsticks = std::array<double, kYardsticks.size()>;

// How strongly a kernel on a CPU follows each yardstick: 1 is in proportion.
struct Slopes {
  OfYardsticks value{};
  // The standard deviation of each.
  double doubt = 0;
};

Slopes slopes_of(double nanoseconds, double share_of_copy_rate);

// From 0 to 1: how far a launch on a CPU is ruled by the waking of threads, which follows neither yardstick.
double share_of_waking(double nanoseconds);

// Where samples have yardsticks, it takes out as much of their change as the kernel will have followed.
Change estimate_change(const Timing& before, const Timing& after);

struct Series;
// From the present level of a history. Its noise has yet to be measured.
Change estimate_change(const Series& history, const Timing& after);

// The standard deviation that normal values would have; outliers do not move it.
double robust_spread(std::vector<double> values);

}  // namespace fuselab
