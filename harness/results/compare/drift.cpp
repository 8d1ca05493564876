#include "harness/results/compare/drift.h"

namespace fuselab {
namespace {

constexpr std::size_t kFewestControls = 5;
// More than this is put down to the machine only if its copy rate has moved as much.
constexpr double kMostDrift = 0.1;
constexpr double kMostDriftPastYardsticks = 0.05;
// Two processes never run a kernel quite alike, if only because their memory lies elsewhere.
constexpr double kLeastShift = 0.01;
constexpr double kLeastShiftOnCpu = 0.02;
constexpr double kLeastShiftNanoseconds = 100;

double waking_of(const TimedPair& pair) {
  return share_of_waking(static_cast<double>(pair.before->timing.value().median));
}

// What the machine did, as the results whose code has not changed show it.
struct Drift {
  // How far they all moved, and the variance by which they lie further apart than their noise explains.
  double value = 0;
  double scatter = 0;
  // Their usual share of waking.
  double waking = 0;
  // How far they moved in each run of the history, and the most that is usual there.
  std::map<std::size_t, double> past{};
  double usual = 0;
};

Drift measure_drift(std::span<const TimedPair> pairs, const std::vector<Change>& changes, double copy_change,
                    bool on_cpu) {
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
  Drift drift;
  if (controls.size() < kFewestControls) return drift;
  std::vector<double> past;
  for (const auto& [run, residuals] : residuals_by_run(changes, controls, kFewestControls))
    drift.past[run] = past.emplace_back(quantile(residuals, 0.5));
  drift.usual = past.empty() ? 0 : 3 * robust_spread(past);
  const double most = std::max(drift.usual, on_cpu ? kMostDriftPastYardsticks : kMostDrift);
  drift.value = std::clamp(quantile(values, 0.5), std::min(-most, copy_change), std::max(most, copy_change));
  // From their closest half, so that slow results among them do not pass for noise.
  std::ranges::sort(values);
  const std::size_t half = values.size() / 2;
  double narrowest = kInfinity;
  for (std::size_t first = 0; first + half < values.size(); ++first)
    narrowest = std::min(narrowest, values[first + half] - values[first]);
  drift.scatter = std::max(0.0, std::pow(narrowest / 1.349, 2) - quantile(variances, 0.5));
  drift.waking = on_cpu ? quantile(wakings, 0.5) : 0;
  return drift;
}

// How far a result has followed the drift in its history, by least squares. `assumed` weighs as much as one
// run.
double slope_on_drift(const Change& change, const Drift& drift, double assumed) {
  double squares = std::pow(drift.usual / 3, 2);
  double products = assumed * squares;
  for (const auto& [run, moved] : drift.past) {
    if (!change.residuals.contains(run)) continue;
    squares += moved * moved;
    products += moved * change.residuals.at(run);
  }
  return squares > 0 ? std::clamp(products / squares, 0.0, 1.0) : assumed;
}

void allow_for(const Drift& drift, const TimedPair& pair, bool on_cpu, Change& change) {
  // Short launches say little about long ones: waking can slow down just as memory speeds up.
  const double likeness = 1 - std::max(0.0, drift.waking - waking_of(pair));
  const double slope = slope_on_drift(change, drift, likeness);
  // A history says nothing of a drift that it has never seen.
  const double usual = pair.history ? std::clamp(drift.value, -drift.usual, drift.usual) : 0;
  change.value -= slope * usual + likeness * (drift.value - usual);
  for (auto& [run, residual] : change.residuals)
    residual -= drift.past.contains(run) ? slope * drift.past.at(run) : 0;
  if (pair.history) change.measure_noise();
  const double least =
      std::max(on_cpu ? kLeastShiftOnCpu : kLeastShift,
               kLeastShiftNanoseconds / static_cast<double>(std::max(pair.before->timing.value().median,
                                                                     pair.after->timing.value().median)));
  // A kernel need not follow the others all the way.
  change.shared_variance += least * least + slope * drift.scatter + std::pow((drift.value - usual) / 4, 2);
}

}  // namespace

double allow_for_drift(std::span<const TimedPair> pairs, double copy_change, std::vector<Change>& changes) {
  const bool on_cpu =
      have_yardsticks(pairs.front().before->timing.value(), pairs.front().after->timing.value());
  const Drift drift = measure_drift(pairs, changes, copy_change, on_cpu);
  for (std::size_t position = 0; position < pairs.size(); ++position)
    allow_for(drift, pairs[position], on_cpu, changes[position]);
  return drift.value;
}

}  // namespace fuselab
