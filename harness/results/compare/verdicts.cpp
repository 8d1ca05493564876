#include "harness/results/compare/verdicts.h"

#include "harness/results/compare/change.h"
#include "harness/results/compare/drift.h"

namespace fuselab {
namespace {

// The chance of a false alarm in a whole comparison is split among four kinds of test, and within each
// among its tests. Most goes where a slowdown is likely and the evidence is best: to kernels that changed.
constexpr double kRiskOfChangedKernels = 0.02;
constexpr double kRiskOfChangedResults = 0.002;
constexpr double kRiskOfOtherKernels = 0.0005;
constexpr double kRiskOfOtherResults = 0.0005;
// Of calling a change of the threshold's size "same".
constexpr double kRiskOfSame = 0.05;
// Of finding the time of unchanged code outside its usual noise.
constexpr double kRiskOfUnusual = 0.005;

std::map<std::string, Positions> by_kernel(std::span<const TimedPair> pairs) {
  std::map<std::string, Positions> groups;
  for (std::size_t position = 0; position < pairs.size(); ++position)
    groups[pairs[position].after->c.op() + "/" + pairs[position].after->variant.kernel].push_back(position);
  return groups;
}

double trimean(const std::vector<double>& values) {
  return (quantile(values, 0.25) + 2 * quantile(values, 0.5) + quantile(values, 0.75)) / 4;
}

Change pooled(const std::vector<Change>& changes, const Positions& positions) {
  std::vector<double> values;
  Change whole{0, 0, 0, 0};
  const auto count = static_cast<double>(positions.size());
  for (const std::size_t position : positions) {
    values.push_back(changes[position].value);
    whole.sampling_variance += changes[position].sampling_variance / count / count;
    whole.shared_variance += changes[position].shared_variance / count;
    whole.freedom += changes[position].freedom;
  }
  whole.value = trimean(values);
  // A history shows how far the results move together, so nothing need be assumed of that.
  for (const auto& [run, residuals] : residuals_by_run(changes, positions, positions.size()))
    whole.residuals[run] = trimean(residuals);
  if (whole.residuals.size() < kFewestRuns) return whole;
  whole.level_runs = kInfinity;
  for (const std::size_t position : positions)
    whole.level_runs = std::min(whole.level_runs, changes[position].level_runs);
  whole.measure_noise();
  return whole;
}

Ratio interval_of(const Change& change, double risk) {
  const double margin = std::min(change.margin(risk), 10.0);
  return {std::exp(change.value), std::exp(change.value - margin), std::exp(change.value + margin)};
}

// Sure of the direction, and past the threshold as far as can be told.
std::optional<Speed> direction_of(const Ratio& ratio, double threshold) {
  if (ratio.low > 1 && ratio.value > 1 + threshold) return Speed::slower;
  if (ratio.high < 1 && ratio.value < 1 / (1 + threshold)) return Speed::faster;
  return std::nullopt;
}

}  // namespace

double judge_times(std::span<TimedPair> pairs, const DeviceRecord& before, const DeviceRecord& after,
                   double threshold, std::size_t devices) {
  std::vector<Change> changes;
  for (const TimedPair& pair : pairs) {
    const Timing& now = pair.after->timing.value();
    changes.push_back(pair.history ? estimate_change(*pair.history, now)
                                   : estimate_change(pair.before->timing.value(), now));
    if (pair.history) changes.back().measure_noise();
  }
  const double copy_change =
      before.copy_rate > 0 && after.copy_rate > 0 ? std::log(before.copy_rate / after.copy_rate) : 0;
  const double drift = allow_for_drift(pairs, copy_change, changes);

  const auto is_suspect = [](const TimedPair& pair) { return pair.is_changed || !pair.is_known; };
  const std::map<std::string, Positions> kernels = by_kernel(pairs);
  std::array<double, 2> kernel_tests{};
  std::array<double, 2> result_tests{};
  for (const auto& [name, positions] : kernels)
    kernel_tests.at(is_suspect(pairs[positions.front()]) ? 1 : 0) += static_cast<double>(devices);
  for (const TimedPair& pair : pairs)
    result_tests.at(is_suspect(pair) ? 1 : 0) += static_cast<double>(devices);

  for (const auto& [name, positions] : kernels) {
    const Ratio whole = interval_of(pooled(changes, positions), is_suspect(pairs[positions.front()])
                                                                    ? kRiskOfChangedKernels / kernel_tests[1]
                                                                    : kRiskOfOtherKernels / kernel_tests[0]);
    const std::optional<Speed> of_kernel = direction_of(whole, threshold);
    for (const std::size_t position : positions) {
      TimedPair& pair = pairs[position];
      if (pair.before->timing.value().samples == pair.after->timing.value().samples) {
        pair.speed = Speed::same;
        continue;
      }
      pair.ratio = interval_of(changes[position], is_suspect(pair) ? kRiskOfChangedResults / result_tests[1]
                                                                   : kRiskOfOtherResults / result_tests[0]);
      const Ratio likely = interval_of(changes[position], kRiskOfSame);
      const double value = pair.ratio.value;
      const bool is_as_usual = pair.history && !is_suspect(pair) &&
                               !direction_of(interval_of(changes[position], kRiskOfUnusual), threshold);
      if (const std::optional<Speed> own = direction_of(pair.ratio, threshold)) {
        pair.speed = *own;
      } else if (of_kernel && direction_of({value, value, value}, threshold) == of_kernel) {
        pair.speed = *of_kernel;
        pair.pooled = whole;
      } else if (is_as_usual || (likely.high < 1 + threshold && likely.low > 1 / (1 + threshold))) {
        pair.speed = Speed::same;
      }
    }
  }
  return std::exp(drift);
}

void judge_count(TimedPair& pair, double threshold) {
  const double ratio = static_cast<double>(pair.after->timing.value().median) /
                       static_cast<double>(pair.before->timing.value().median);
  pair.ratio = {ratio, ratio, ratio};
  pair.speed = direction_of(pair.ratio, threshold).value_or(Speed::same);
}

}  // namespace fuselab
