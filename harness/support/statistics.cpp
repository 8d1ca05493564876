#include "harness/support/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fuselab {

Ratio median_ratio(std::vector<double> ratios, double risk) {
  std::ranges::sort(ratios);
  const std::size_t count = ratios.size();
  Ratio ratio{quantile(ratios, 0.5), 0, std::numeric_limits<double>::infinity()};
  // The chance that just `outside` values lie on one side of the true median, and that no more do.
  double exactly = std::pow(0.5, count);
  double at_most = exactly;
  for (std::size_t outside = 0; 2 * at_most <= risk; ++outside) {
    ratio.low = ratios[outside];
    ratio.high = ratios[count - 1 - outside];
    exactly *= static_cast<double>(count - outside) / static_cast<double>(outside + 1);
    at_most += exactly;
  }
  return ratio;
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - std::floor(position));
}

std::int64_t median(Samples samples) {
  const auto middle = samples.begin() + (std::ssize(samples) - 1) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

}  // namespace fuselab
