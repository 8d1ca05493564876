#include "harness/report/steps.h"

#include <set>

#include "harness/compare/change.h"
#include "harness/measure/ratio.h"

namespace fuselab {
namespace {

constexpr double kLeastStep = 0.05;
// In standard errors. A page has thousands of series, and noise that drifts has heavy tails.
constexpr double kLeastEvidence = 5;
constexpr std::size_t kPointsThatShowNoise = 8;
// Runs of a machine are alike for a while, so a long level is known no better than one of this length.
constexpr double kMostIndependentPoints = 12;

using Series = std::vector<double>;

double level_of(const Series& values, std::size_t begin, std::size_t end) {
  return quantile({values.begin() + static_cast<std::ptrdiff_t>(begin),
                   values.begin() + static_cast<std::ptrdiff_t>(end)},
                  0.5);
}

// The place that best parts the range into two levels.
std::size_t best_cut(const Series& values, std::size_t begin, std::size_t end) {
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
std::set<std::size_t> cuts_of(const Series& values, double noise) {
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

}  // namespace

std::vector<Step> find_steps(const std::vector<double>& costs, double spread) {
  std::vector<Step> steps;
  Series logs;
  Series jumps;
  for (std::size_t position = 0; position < costs.size(); ++position) {
    logs.push_back(std::log(costs[position]));
    if (position > 0) jumps.push_back(logs[position] - logs[position - 1]);
    if (spread == 0 && position > 0 && costs[position] != costs[position - 1])
      steps.push_back({position, costs[position] / costs[position - 1]});
  }
  if (spread == 0 || jumps.empty()) return steps;
  const double noise =
      std::max(0.005, costs.size() < kPointsThatShowNoise ? spread / 2 : robust_spread(jumps) / std::sqrt(2));
  Series smooth = logs;
  for (std::size_t position = 1; position + 1 < logs.size(); ++position)
    smooth[position] = level_of(logs, position - 1, position + 2);
  const std::set<std::size_t> cuts = cuts_of(smooth, noise);
  for (auto cut = std::next(cuts.begin()); std::next(cut) != cuts.end(); ++cut)
    steps.push_back(
        {*cut, std::exp(level_of(smooth, *cut, *std::next(cut)) - level_of(smooth, *std::prev(cut), *cut))});
  return steps;
}

}  // namespace fuselab
