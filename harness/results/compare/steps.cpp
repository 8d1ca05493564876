#include "harness/results/compare/steps.h"

#include <set>
#include <span>

#include "harness/support/statistics.h"

namespace fuselab {
namespace {

constexpr double kLeastStep = 0.05;
// In standard errors. A page has thousands of series, and noise that drifts has heavy tails.
constexpr double kLeastEvidence = 5;
constexpr double kLeastMeasuredShare = 0.3;
constexpr double kLeastSpread = 0.02;
constexpr double kLeastNoise = 0.005;
// Short launches on a CPU keep one speed for some runs and then jump, which neighbours do not show.
constexpr double kNoiseOfWaking = 0.06;
constexpr std::size_t kPointsThatShowNoise = 8;
// Runs of a machine are alike for a while, so a long level is known no better than one of this length.
constexpr double kMostIndependentPoints = 12;

using Numbers = std::vector<double>;

double level_of(const Numbers& values, std::size_t begin, std::size_t end) {
  return quantile({values.begin() + static_cast<std::ptrdiff_t>(begin),
                   values.begin() + static_cast<std::ptrdiff_t>(end)},
                  0.5);
}

// The place that best parts the range into two levels.
std::size_t best_cut(const Numbers& values, std::size_t begin, std::size_t end) {
  const std::span range = std::span(values).subspan(begin, end - begin);
  const double mean = std::accumulate(range.begin(), range.end(), 0.0) / static_cast<double>(range.size());
  std::pair<double, std::size_t> best{-1, 0};
  double sum = 0;
  for (std::size_t cut = 1; cut < range.size(); ++cut) {
    sum += range[cut - 1] - mean;
    best = std::max(best, {sum * sum / static_cast<double>(cut * (range.size() - cut)), begin + cut});
  }
  return best.second;
}

// Cuts far more often than there are steps, and lets the weakest cuts go again: a rise and its later fall
// would hide each other from a test of one cut at a time.
std::set<std::size_t> cuts_of(const Numbers& values, double noise) {
  std::set<std::size_t> cuts{0, values.size()};
  for (std::vector<std::array<std::size_t, 2>> open{{0, values.size()}}; !open.empty();) {
    const auto [begin, end] = open.back();
    open.pop_back();
    const auto [low, high] = std::ranges::minmax(std::span(values).subspan(begin, end - begin));
    if (high - low < std::max(kLeastStep, 4 * noise)) continue;
    const std::size_t cut = *cuts.insert(best_cut(values, begin, end)).first;
    open.insert(open.end(), {{begin, cut}, {cut, end}});
  }
  const auto evidence = [&](std::set<std::size_t>::iterator cut) {
    const std::size_t begin = *std::prev(cut);
    const std::size_t end = *std::next(cut);
    const double change = std::abs(level_of(values, *cut, end) - level_of(values, begin, *cut));
    const auto doubt = [](std::size_t points) {
      return 1 / std::min(static_cast<double>(points), kMostIndependentPoints);
    };
    return change < kLeastStep ? 0 : change / noise / std::sqrt(doubt(*cut - begin) + doubt(end - *cut));
  };
  std::map<std::size_t, double> evidences;
  const auto weigh = [&](std::set<std::size_t>::iterator cut) {
    if (*cut != 0 && *cut != values.size()) evidences[*cut] = evidence(cut);
  };
  for (auto cut = cuts.begin(); cut != cuts.end(); ++cut) weigh(cut);
  while (!evidences.empty()) {
    const auto weakest =
        std::ranges::min_element(evidences, {}, [](const auto& entry) { return entry.second; });
    if (weakest->second >= kLeastEvidence) break;
    const auto next = cuts.erase(cuts.find(weakest->first));
    evidences.erase(weakest);
    weigh(next);
    weigh(std::prev(next));
  }
  return cuts;
}

double usual(const std::vector<Level>& levels, const std::function<double(const Level&)>& value) {
  Numbers values(levels.size());
  std::ranges::transform(levels, values.begin(), value);
  return quantile(std::move(values), 0.5);
}

}  // namespace

Level Level::of(const Timing& timing) {
  const auto reals = [](const std::vector<std::int64_t>& values) {
    return Numbers(values.begin(), values.end());
  };
  Level level{static_cast<double>(timing.median), 0, timing.share};
  if (!timing.counted())
    level.spread = std::max(kLeastSpread, robust_spread(reals(timing.samples)) / level.cost);
  for (std::size_t kind = 0; kind < kYardsticks.size() && !timing.yardsticks.at(kind).empty(); ++kind)
    level.yardsticks.at(kind) = quantile(reals(timing.yardsticks.at(kind)), 0.5);
  return level;
}

Numbers steady_logs(const std::vector<Level>& levels) {
  const Slopes slopes = slopes_of(usual(levels, &Level::cost), usual(levels, &Level::share_of_copy_rate));
  Numbers logs;
  for (const Level& level : levels) logs.push_back(std::log(level.cost));
  for (std::size_t kind = 0; kind < kYardsticks.size(); ++kind) {
    const double norm = usual(levels, [kind](const Level& level) { return level.yardsticks.at(kind); });
    for (std::size_t position = 0; position < levels.size() && norm > 0; ++position) {
      if (const double own = levels[position].yardsticks.at(kind); own > 0)
        logs[position] -= slopes.value.at(kind) * std::log(own / norm);
    }
  }
  return logs;
}

std::vector<Step> find_steps(const std::vector<Level>& levels) {
  std::vector<Step> steps;
  if (levels.size() < 2) return steps;
  const double spread = usual(levels, &Level::spread);
  if (spread == 0) {
    for (std::size_t position = 1; position < levels.size(); ++position) {
      if (levels[position].cost != levels[position - 1].cost)
        steps.push_back({position, levels[position].cost / levels[position - 1].cost});
    }
    return steps;
  }
  const double cost = usual(levels, &Level::cost);
  Numbers measured;
  for (const Level& level : levels) measured.push_back(std::log(level.cost));
  const Numbers logs = steady_logs(levels);
  Numbers jumps;
  for (std::size_t position = 1; position < logs.size(); ++position)
    jumps.push_back(logs[position] - logs[position - 1]);
  const double waking = levels.back().yardsticks[0] > 0 ? share_of_waking(cost) : 0;
  const double noise =
      std::max(kLeastNoise + kNoiseOfWaking * waking,
               levels.size() < kPointsThatShowNoise ? spread / 2 : robust_spread(jumps) / std::sqrt(2));
  Numbers smooth = logs;
  for (std::size_t position = 1; position + 1 < logs.size(); ++position)
    smooth[position] = level_of(logs, position - 1, position + 2);
  const std::set<std::size_t> cuts = cuts_of(smooth, noise);
  for (auto cut = std::next(cuts.begin()); std::next(cut) != cuts.end(); ++cut) {
    const auto change = [&](const Numbers& values) {
      return level_of(values, *cut, *std::next(cut)) - level_of(values, *std::prev(cut), *cut);
    };
    // A step that only the correction makes is more likely a wrong slope.
    if (change(measured) / change(smooth) > kLeastMeasuredShare)
      steps.push_back({*cut, std::exp(change(smooth))});
  }
  return steps;
}

}  // namespace fuselab
