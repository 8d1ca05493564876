#pragma once

#include "harness/results/result.h"

namespace fuselab {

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

}  // namespace fuselab
