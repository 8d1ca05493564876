#include "harness/results/compare/baseline.h"

#include "harness/results/compare/acknowledged.h"
#include "harness/results/winners.h"

namespace fuselab {
namespace {

constexpr std::size_t kMostRuns = 40;

}  // namespace

void Baseline::remember(const RunRecord& run, const Moment& moment) {
  runs_[moment] = {run.commit, run.acknowledged};
  if (runs_.rbegin()->first == moment) std::tie(commit, repository) = std::tie(run.commit, run.repository);
  for (const Result& result : run.results) {
    const DeviceRecord& device = run.device_of(result);
    onsets_[{device.key, result.key()}].add(moment, result);
    if (!may_win(run, result)) continue;
    std::map<Moment, Point>& times = times_[{device.key, timing_key(result)}];
    const Names code{result.key(), result.variant.source_hash, device.compiler, device.driver};
    times[moment] = {Level::of(result.timing.value()), hash_number(join(code, "\n"), 0)};
    if (times.size() > kMostRuns) times.erase(times.begin());
  }
}

FailureOnset Baseline::onset_of(const std::string& device, const Result& result) const {
  const auto found = onsets_.find({device, result.key()});
  return found == onsets_.end() ? FailureOnset() : found->second;
}

const std::vector<Acknowledgement>& Baseline::acknowledged_for(const std::string& device,
                                                               const Result& then) const {
  return runs_.at(times_.at({device, timing_key(then)}).rbegin()->first).acknowledged;
}

std::optional<Series> Baseline::series_of(const std::string& device, const Result& then, const Result& now,
                                          const DeviceRecord& on, bool is_changed) const {
  Series series;
  std::set<std::size_t> cuts{0};
  std::size_t code_since = 0;
  const std::pair<const Moment, Point>* last = nullptr;
  for (const auto& entry : times_.at({device, timing_key(then)})) {
    const auto& [moment, point] = entry;
    if (point.level.is_count()) continue;
    if (last != nullptr) {
      if (point.code != last->second.code) code_since = series.levels.size();
      // An acknowledged slowdown is a step, however noisy the times are.
      for (const Acknowledgement& one : runs_.at(moment).acknowledged) {
        if (std::ranges::count(runs_.at(last->first).acknowledged, one) == 0 && is_about(one, now, on))
          cuts.insert(series.levels.size());
      }
    }
    series.levels.push_back(point.level);
    series.runs.push_back(moment.second);
    last = &entry;
  }
  for (const Step& step : find_steps(series.levels)) {
    // The last run alone is an outlier, unless the code changed with it.
    if (step.position + 1 < series.levels.size() || step.position == code_since) cuts.insert(step.position);
  }
  // Each stretch spends one time on its level.
  if (series.levels.size() + 1 < kFewestRuns + cuts.size()) return std::nullopt;
  series.stretches.assign(cuts.begin(), cuts.end());
  // Unchanged code is held only to itself, so that it is not blamed for a change that the history has taken
  // in.
  series.present = std::max(series.stretches.back(), is_changed ? 0 : code_since);
  return series;
}

}  // namespace fuselab
