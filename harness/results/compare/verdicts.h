#pragma once

#include <span>

#include "harness/results/compare/comparison.h"

namespace fuselab {

// Sets the speed and the ratio of one device's times. The risk of a false alarm is shared among
// `devices` such calls. Gives the drift, as a factor.
double judge_times(std::span<TimedPair> pairs, const DeviceRecord& before, const DeviceRecord& after,
                   double threshold, std::size_t devices);

void judge_count(TimedPair& pair, double threshold);

}  // namespace fuselab
