#include "harness/tune/case_tuning.h"

#include <ranges>

namespace fuselab {
namespace {

constexpr std::size_t kScreeningLaunches = 7;
constexpr std::size_t kLaunchesOfTurn = 3;
constexpr std::size_t kMostFinalists = 8;
constexpr double kSlowestFinalist = 1.25;
constexpr std::size_t kTurnsOfRound = 3;
// The comparison with the default is judged after each of these numbers of turns, and each look takes its
// part of the risk.
constexpr std::array<std::size_t, 3> kLooks{12, 24, 48};
constexpr double kRisk = 0.05;
constexpr double kSecondsForMoreTurns = 1;
// Less than this is not worth leaving the default for; and if more than the other may hide in the
// interval, the measurement has not told.
constexpr double kLeastGain = 1.01;
constexpr double kNotableGain = 1.05;

}  // namespace

CaseTuning::CaseTuning(DeviceRunner& runner, const PlannedCase& planned, std::vector<Variant> variants)
    : runner_(runner), planned_(planned), variants_(std::move(variants)) {
  const bool is_resumed = !runner.results_of(planned).empty();
  for (std::size_t position = 0; is_resumed && position < variants_.size(); ++position) {
    std::optional<Job> job = runner.recorded_job(planned, variants_[position]);
    if (!job) continue;
    job->is_default = position == 0;
    if (runner.may_win(*job)) best_median_ = std::min(best_median_, job->assessment().timing.value().median);
    tried_.emplace(position, std::move(*job));
  }
}

Jobs CaseTuning::ranking() {
  Jobs jobs;
  for (auto& [position, job] : tried_) jobs.push_back(&job);
  return runner_.ranking(std::move(jobs));
}

void CaseTuning::screen(const std::vector<std::size_t>& positions) {
  Jobs batch;
  for (const std::size_t position : positions) {
    batch.push_back(
        &tried_.insert_or_assign(position, runner_.job_for(planned_, variants_[position])).first->second);
    batch.back()->is_default = position == 0;
  }
  runner_.screen(batch, Code::any_local_size);
  runner_.time(batch, {.launches = kScreeningLaunches, .to_beat = best_median_}, Code::any_local_size);
  runner_.record(batch);
  for (Job* job : batch) {
    job->turns.clear();
    if (runner_.may_win(*job)) best_median_ = std::min(best_median_, job->assessment().timing.value().median);
  }
}

void CaseTuning::time(const Jobs& jobs, std::size_t turns) {
  Jobs open = runner_.ranking(jobs);
  for (Job* job : open) {
    job->test = runner_.test_vector_for(*job, true);
    if (job->turns.empty()) job->assessment().timing.reset();
  }
  // One turn each at a time, so that the turns of two variants can be compared in pairs.
  for (; !open.empty() && open.front()->turns.size() < turns; open = runner_.ranking(open))
    runner_.time(open, {.launches = kLaunchesOfTurn},
                 open.front()->gated ? Code::exact : Code::any_local_size);
  runner_.record(jobs);
}

// Halves the field after each round. The best come first.
Jobs CaseTuning::rank_finalists() {
  Jobs order = ranking();
  if (is_counted() || order.empty()) return order;
  const double limit =
      kSlowestFinalist * static_cast<double>(order.front()->assessment().timing.value().median);
  std::size_t field = std::ranges::count_if(order, [&](const Job* job) {
    return static_cast<double>(std::ranges::min(job->assessment().timing.value().samples)) <= limit;
  });
  std::size_t turns = 0;
  for (field = std::min(field, kMostFinalists); field > 1; field = (field + 1) / 2) {
    const std::span finalists = std::span(order).first(field);
    time({finalists.begin(), finalists.end()}, turns += kTurnsOfRound);
    std::ranges::stable_sort(finalists, {}, [&](const Job* job) {
      return runner_.may_win(*job) ? static_cast<double>(median(job->turns)) : kInfinity;
    });
  }
  return order;
}

// The first of `order` that passes the gate. Once one has failed, its fault may be its whole kernel's,
// so ever more are tried at once.
Job* CaseTuning::first_to_pass(const Jobs& order, Job* default_variant) {
  const auto awaits_gate = [&](const Job* job) {
    return job != nullptr && !job->gated && runner_.may_win(*job);
  };
  for (std::size_t next = 0, size = 1; next < order.size(); ++next) {
    if (awaits_gate(order[next])) {
      Jobs jobs;
      if (awaits_gate(default_variant)) jobs.push_back(default_variant);
      std::ranges::copy_if(std::span(order).subspan(next, std::min(size, order.size() - next)),
                           std::back_inserter(jobs),
                           [&](const Job* job) { return job != default_variant && awaits_gate(job); });
      for (Job* job : jobs) job->candidate.alone = true;
      runner_.gate(jobs, 0);
      size *= 2;
    }
    if (runner_.may_win(*order[next])) return order[next];
  }
  return nullptr;
}

Ratio CaseTuning::compare_with_default(Job& default_variant, Job& challenger) {
  Ratio gain;
  const Clock::time_point start = Clock::now();
  for (const std::size_t turns : kLooks) {
    time({&default_variant, &challenger}, is_counted() ? 1 : turns);
    if (!runner_.may_win(default_variant) || !runner_.may_win(challenger)) break;
    std::vector<double> ratios;
    std::ranges::transform(default_variant.turns, challenger.turns, std::back_inserter(ratios),
                           std::divides<double>());
    if (is_counted()) return {ratios[0], ratios[0], ratios[0]};
    gain = median_ratio(ratios, kRisk / kLooks.size());
    if (gain.low > 1 || gain.high < kNotableGain || seconds_since(start) > kSecondsForMoreTurns) break;
  }
  return gain;
}

const Job* CaseTuning::mark_winner(Job& winner, TuningVerdict verdict, const std::optional<Ratio>& gain) {
  Tuning& tuning = winner.won.emplace(Tuning{verdict, std::ssize(tried_), std::ssize(variants_)});
  if (gain) {
    tuning.gain = rounded(gain->value);
    tuning.interval = {rounded(gain->low), rounded(gain->high)};
  }
  runner_.record({&winner});
  return &winner;
}

const Job* CaseTuning::hold_finals() {
  const Jobs order = rank_finalists();
  Job* default_variant = tried_.contains(0) ? &tried_.at(0) : nullptr;
  // A further round is for one that failed while it was timed.
  while (Job* best = first_to_pass(order, default_variant)) {
    // Samples that chose the challenger would flatter it, so these are fresh.
    for (auto& [position, job] : tried_) job.turns.clear();
    if (best == default_variant || default_variant == nullptr || !runner_.may_win(*default_variant)) {
      time({best}, is_counted() ? 1 : 2 * kTurnsOfRound);
      if (!runner_.may_win(*best)) continue;
      return best == default_variant ? mark_winner(*best, TuningVerdict::default_is_best, Ratio{})
                                     : mark_winner(*best, TuningVerdict::no_default, std::nullopt);
    }
    const Ratio gain = compare_with_default(*default_variant, *best);
    const Jobs ranked = runner_.ranking({default_variant, best});
    if (ranked.size() < 2) continue;
    if (is_counted() ? ranked.front() == best : gain.low > 1 && gain.value > kLeastGain)
      return mark_winner(*best, TuningVerdict::faster, gain);
    return mark_winner(*default_variant, gain.high > kNotableGain ? TuningVerdict::noisy : TuningVerdict::tie,
                       gain);
  }
  return nullptr;
}

}  // namespace fuselab
