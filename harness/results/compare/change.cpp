#include "harness/results/compare/change.h"

#include <boost/math/distributions/students_t.hpp>
#include <map>
#include <ranges>
#include <span>

#include "harness/results/compare/baseline.h"
#include "harness/support/statistics.h"

namespace fuselab {
namespace {

// For a timing with too few samples to show its own.
constexpr double kAssumedSpread = 0.1;
// A kernel that waits for memory still does more between its accesses than the yardstick. These were fitted
// to such a kernel.
constexpr OfYardsticks kSlopesOfStreams{0.5, 0.8};
// A launch of this length is half over before all of a CPU's threads have joined in.
constexpr double kWakingNanoseconds = 40'000;
// How wrong a slope may be: always, more for a kernel halfway between the yardsticks, and for waking.
constexpr double kLeastDoubt = 0.12;
constexpr double kDoubtOfMixing = 0.15;
constexpr double kDoubtOfWaking = 0.4;
constexpr std::size_t kFewestForOutliers = 10;
constexpr double kMostFreedom = 30;
// Now and then a whole run lies far from the others, as normal values never would.
constexpr double kMostFreedomOfRuns = 6;

std::vector<double> logarithms(const std::vector<std::int64_t>& samples) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), [](std::int64_t sample) {
    return std::log(static_cast<double>(std::max<std::int64_t>(sample, 1)));
  });
  return values;
}

// Each is the median of three neighbours, so that a yardstick's own spikes correct nothing.
std::vector<double> steadied(const std::vector<double>& values) {
  std::vector<double> result = values;
  for (std::size_t at = 0; values.size() >= 3 && at < values.size(); ++at) {
    const std::size_t middle = std::clamp<std::size_t>(at, 1, values.size() - 2);
    const auto [low, high] = std::minmax(values[middle - 1], values[middle + 1]);
    result[at] = std::clamp(values[middle], low, high);
  }
  return result;
}

// The mean without the lowest and highest fifth, with Yuen's variance.
Change trimmed_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t cut = values.size() / 5;
  const auto count = static_cast<double>(values.size());
  const double kept = count - 2 * static_cast<double>(cut);
  const std::span middle = std::span(values).subspan(cut, values.size() - 2 * cut);
  const double mean = std::accumulate(middle.begin(), middle.end(), 0.0) / kept;
  if (values.size() < 3) return {mean, kAssumedSpread * kAssumedSpread / count, 0, 10};
  double squares = 0;
  for (const double value : values)
    squares += std::pow(std::clamp(value, middle.front(), middle.back()) - mean, 2);
  return {mean, squares / (kept * (kept - 1)), 0, kept - 1};
}

// Of Student's distribution. A comparison asks for the same few many times, so the freedom is rounded down.
double upper_quantile(double risk, double freedom) {
  thread_local std::map<std::pair<double, double>, double> known;
  freedom = std::floor(4 * freedom) / 4;
  const auto [found, is_new] = known.try_emplace({risk, freedom});
  if (is_new)
    found->second = boost::math::quantile(boost::math::complement(boost::math::students_t(freedom), risk));
  return found->second;
}

}  // namespace

double Change::margin(double risk) const {
  // Satterthwaite's rule; the shared part counts as known.
  const double share = sampling_variance / std::max(variance(), 1e-30);
  const double most = residuals.empty() ? kMostFreedom : kMostFreedomOfRuns;
  return upper_quantile(risk, std::min(freedom / std::max(share * share, 1e-6), most)) *
         std::sqrt(variance());
}

void Change::measure_noise() {
  std::vector<double> values;
  values.reserve(residuals.size());
  for (const auto& [run, residual] : residuals) values.push_back(residual);
  // One disturbed run must not hide slowdowns for as long as it is remembered.
  const double most = values.size() < kFewestForOutliers ? kInfinity : 4 * robust_spread(values);
  double squares = 0;
  for (const double residual : values) squares += std::pow(std::min(std::abs(residual), most), 2);
  const auto count = static_cast<double>(residuals.size());
  sampling_variance = squares / count * (1 + 1 / level_runs);
  freedom = count - 1;
}

std::map<std::size_t, std::vector<double>> residuals_by_run(const std::vector<Change>& changes,
                                                            const Positions& positions, std::size_t fewest) {
  std::map<std::size_t, std::vector<double>> by_run;
  for (const std::size_t position : positions) {
    for (const auto& [run, residual] : changes[position].residuals) by_run[run].push_back(residual);
  }
  std::erase_if(by_run, [&](const auto& entry) { return entry.second.size() < fewest; });
  return by_run;
}

double robust_spread(std::vector<double> values) {
  const double centre = quantile(values, 0.5);
  for (double& value : values) value = std::abs(value - centre);
  return 1.4826 * quantile(std::move(values), 0.5);
}

// The nearer a kernel comes to the copy rate, the more of its time it waits for memory. Samples cannot
// teach this: within one run, a machine seldom moves by more than a yardstick's own jitter.
Slopes slopes_of(double nanoseconds, double share_of_copy_rate) {
  const double of_memory = std::clamp(share_of_copy_rate, 0.0, 1.0);
  const double waking = share_of_waking(nanoseconds);
  return {{(1 - waking) * std::lerp(1.0, kSlopesOfStreams[0], of_memory),
           (1 - waking) * kSlopesOfStreams[1] * of_memory},
          std::lerp(kLeastDoubt + kDoubtOfMixing * 4 * of_memory * (1 - of_memory), kDoubtOfWaking, waking)};
}

double share_of_waking(double nanoseconds) { return 1 / (1 + std::pow(nanoseconds / kWakingNanoseconds, 3)); }

Change estimate_change(const Timing& before, const Timing& after) {
  std::array times{logarithms(before.samples), logarithms(after.samples)};
  double shared_variance = 0;
  const Slopes slopes = slopes_of(static_cast<double>(before.median), std::max(before.share, after.share));
  for (std::size_t kind = 0; kind < kYardsticks.size() && have_yardsticks(before, after); ++kind) {
    const std::array yardsticks{steadied(logarithms(before.yardsticks.at(kind))),
                                steadied(logarithms(after.yardsticks.at(kind)))};
    for (std::size_t run = 0; run < times.size(); ++run) {
      for (std::size_t sample = 0; sample < times.at(run).size(); ++sample)
        times.at(run)[sample] -= slopes.value.at(kind) * yardsticks.at(run)[sample];
    }
    const double moved = trimmed_mean(yardsticks[1]).value - trimmed_mean(yardsticks[0]).value;
    shared_variance += std::pow(slopes.doubt * moved, 2);
  }
  const Change then = trimmed_mean(times[0]);
  const Change now = trimmed_mean(times[1]);
  return {now.value - then.value, then.sampling_variance + now.sampling_variance, shared_variance,
          then.freedom + now.freedom};
}

Change estimate_change(const Series& history, const Timing& after) {
  std::vector<Level> levels = history.levels;
  levels.push_back(Level::of(after));
  const std::vector<double> logs = steady_logs(levels);
  const auto level_of = [&](std::size_t begin, std::size_t end) {
    const std::span range = std::span(logs).subspan(begin, end - begin);
    return trimmed_mean({range.begin(), range.end()}).value;
  };
  std::size_t end = history.levels.size();
  Change change{.value = logs.back() - level_of(history.present, end),
                .level_runs = static_cast<double>(end - history.present)};
  for (const std::size_t begin : std::views::reverse(history.stretches)) {
    const double level = level_of(begin, end);
    // A level lies nearer to the times that it was taken from than the true one does.
    const auto count = static_cast<double>(end - begin);
    for (std::size_t at = begin; at < end && count > 1; ++at)
      change.residuals[history.runs[at]] = (logs[at] - level) * std::sqrt(count / (count - 1));
    end = begin;
  }
  return change;
}

}  // namespace fuselab
