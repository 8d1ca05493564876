#include "harness/results/compare/verdicts.h"

#include "harness/results/compare/change.h"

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

constexpr std::size_t kFewestControls = 5;
// More than this is put down to the machine only if its copy rate has moved as much.
constexpr double kMostDrift = 0.1;
constexpr double kMostDriftPastYardsticks = 0.05;
// Two processes never run a kernel quite alike, if only because their memory lies elsewhere.
constexpr double kLeastShift = 0.01;
constexpr double kLeastShiftOnCpu = 0.02;

using Positions = std::vector<std::size_t>;

std::map<std::string, Positions> by_kernel(std::span<const TimedPair> pairs) {
  std::map<std::string, Positions> groups;
  for (std::size_t position = 0; position < pairs.size(); ++position)
    groups[pairs[position].after->c.op() + "/" + pairs[position].after->variant.kernel].push_back(position);
  return groups;
}

double waking_of(const TimedPair& pair) {
  return share_of_waking(static_cast<double>(pair.before->timing.value().median));
}

// For each earlier run that has at least `fewest` of these results, their residuals in it.
std::map<std::size_t, std::vector<double>> residuals_by_run(const std::vector<Change>& changes,
                                                            const Positions& positions, std::size_t fewest) {
  std::map<std::size_t, std::vector<double>> by_run;
  for (const std::size_t position : positions) {
    for (const auto& [run, residual] : changes[position].residuals) by_run[run].push_back(residual);
  }
  std::erase_if(by_run, [&](const auto& entry) { return entry.second.size() < fewest; });
  return by_run;
}

double trimean(const std::vector<double>& values) {
  return (quantile(values, 0.25) + 2 * quantile(values, 0.5) + quantile(values, 0.75)) / 4;
}

// Results whose code has not changed show what the machine did: how far they all moved, and how much
// further apart they lie than their samples explain. Gives the first, and applies both.
double allow_for_drift(std::span<const TimedPair> pairs, double copy_change, std::vector<Change>& changes) {
  Positions controls;
  std::vector<double> values;
  std::vector<double> variances;
  std::vector<double> wakings;
  for (std::size_t position = 0; position < pairs.size(); ++position) {
    if (pairs[position].is_changed) continue;
    controls.push_back(position);
    wakings.push_back(waking_of(pairs[position]));
    values.push_back(changes[position].value);
    variances.push_back(changes[position].variance());
  }
  const bool has_yardsticks =
      have_yardsticks(pairs.front().before->timing.value(), pairs.front().after->timing.value());
  const double least = has_yardsticks ? kLeastShiftOnCpu : kLeastShift;
  double drift = 0;
  double scatter = 0;
  double waking = 0;
  std::map<std::size_t, double> past_drifts;
  if (values.size() >= kFewestControls) {
    double most = has_yardsticks ? kMostDriftPastYardsticks : kMostDrift;
    std::vector<double> past;
    for (const auto& [run, residuals] : residuals_by_run(changes, controls, kFewestControls))
      past_drifts[run] = past.emplace_back(quantile(residuals, 0.5));
    // A machine may drift as far as it has been seen to.
    if (!past.empty()) most = std::max(most, 3 * robust_spread(past));
    drift = std::clamp(quantile(values, 0.5), std::min(-most, copy_change), std::max(most, copy_change));
    // From their closest half, so that slow results among them do not pass for noise.
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    const std::size_t half = sorted.size() / 2;
    double narrowest = kInfinity;
    for (std::size_t first = 0; first + half < sorted.size(); ++first)
      narrowest = std::min(narrowest, sorted[first + half] - sorted[first]);
    scatter = std::max(0.0, std::pow(narrowest / 1.349, 2) - quantile(variances, 0.5));
    waking = has_yardsticks ? quantile(wakings, 0.5) : 0;
  }
  for (std::size_t position = 0; position < pairs.size(); ++position) {
    // Short launches say little about long ones: waking can slow down just as memory speeds up.
    const double likeness = 1 - std::max(0.0, waking - waking_of(pairs[position]));
    changes[position].value -= likeness * drift;
    for (auto& [run, residual] : changes[position].residuals) residual -= likeness * past_drifts[run];
    if (pairs[position].history) changes[position].measure_noise();
    // A kernel need not follow the others all the way.
    changes[position].shared_variance += least * least + likeness * scatter + std::pow(drift / 4, 2);
  }
  return drift;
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
