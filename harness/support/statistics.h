#pragma once

#include <cstdint>
#include <vector>

namespace fuselab {

// An estimate with its confidence interval.
struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;
};

// The median of paired ratios. The interval comes from their order alone, so outliers cannot move it;
// it misses the true median with a chance of at most `risk`, and is unbounded for too few ratios.
Ratio median_ratio(std::vector<double> ratios, double risk);

// Between the two nearest values; `share` is from 0 to 1.
double quantile(std::vector<double> values, double share);

using Samples = std::vector<std::int64_t>;

// The middle sample; of an even number, the lower one, so that it is always a measured value.
std::int64_t median(Samples samples);

}  // namespace fuselab
