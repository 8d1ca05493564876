#include "harness/tune/finals.h"

#include <array>
#include <span>
#include <utility>

namespace fuselab {
namespace {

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
// With fewer timed variants than this, and others untried, it says little that the default stays.
constexpr std::size_t kLeastCompared = 10;

class CaseFinals {
 public:
  CaseFinals(DeviceRunner& runner, CaseTuning& tuning)
      : runner_(runner), tuning_(tuning), default_(tuning.default_variant()) {
    for (Job* job : tuning.tried()) {
      job->turns.clear();
      if (std::exchange(job->won, std::nullopt)) runner_.record({job});
    }
    order_ = runner.ranking(tuning.tried());
    if (!is_counted() && !order_.empty()) rank_finalists();
  }

  const Job* winner() const { return winner_; }
  bool is_over() const { return winner_ != nullptr || leader() == order_.end(); }

  // The leader and the default, unless they have passed. Once one has failed, its fault may be its whole
  // kernel's, so ever more are given at once.
  Jobs awaiting_gate() {
    if (is_over()) return {};
    Jobs jobs;
    const auto add = [&](Job* job) {
      if (job == nullptr || job->gated || !runner_.may_win(*job) || std::ranges::count(jobs, job) > 0) return;
      job->candidate.alone = true;
      jobs.push_back(job);
    };
    add(default_);
    if (const auto first = leader(); !(*first)->gated) {
      std::for_each_n(first, std::min(at_once_, order_.cend() - first), add);
      at_once_ *= 2;
    }
    return jobs;
  }

  // There is no winner afterwards if one of the two has failed.
  void decide() {
    if (is_over() || !(*leader())->gated) return;
    Job& best = **leader();
    // Samples that chose the challenger would flatter it, so these are fresh.
    for (Job* job : order_) job->turns.clear();
    if (&best == default_ || default_ == nullptr || !runner_.may_win(*default_)) {
      time({&best}, is_counted() ? 1 : 2 * kTurnsOfRound, Code::exact);
      if (!runner_.may_win(best)) return;
      return &best == default_ ? keep_default(TuningVerdict::default_is_best, Ratio{})
                               : mark_winner(best, TuningVerdict::no_default, std::nullopt);
    }
    const Ratio gain = compare_with_default(best);
    const Jobs ranked = runner_.ranking({default_, &best});
    if (ranked.size() < 2) return;
    if (is_counted() ? ranked.front() == &best : gain.low > 1 && gain.value > kLeastGain)
      return mark_winner(best, TuningVerdict::faster, gain);
    keep_default(gain.high > kNotableGain ? TuningVerdict::noisy : TuningVerdict::tie, gain);
  }

 private:
  bool is_counted() const { return runner_.device_record().emulated; }

  Jobs::const_iterator leader() const {
    return std::ranges::find_if(order_, [&](const Job* job) { return runner_.may_win(*job); });
  }

  // Gives each as many turns as `turns` in all. A job's first turn replaces the timing that it had.
  void time(const Jobs& jobs, std::size_t turns, Code code) {
    Jobs open = runner_.ranking(jobs);
    for (Job* job : open) {
      job->test = runner_.test_vector_for(*job, true);
      if (job->turns.empty()) job->assessment().timing.reset();
    }
    // One turn each at a time, so that the turns of two variants can be compared in pairs.
    for (; !open.empty() && open.front()->turns.size() < turns; open = runner_.ranking(open))
      runner_.time(open, {.launches = kLaunchesOfTurn}, code);
    runner_.record(jobs);
  }

  // Halves the field after each round.
  void rank_finalists() {
    const double limit =
        kSlowestFinalist * static_cast<double>(order_.front()->assessment().timing.value().median);
    std::size_t field = std::ranges::count_if(order_, [&](const Job* job) {
      return static_cast<double>(std::ranges::min(job->assessment().timing.value().samples)) <= limit;
    });
    std::size_t turns = 0;
    for (field = std::min(field, kMostFinalists); field > 1; field = (field + 1) / 2) {
      const std::span finalists = std::span(order_).first(field);
      time({finalists.begin(), finalists.end()}, turns += kTurnsOfRound, Code::any_local_size);
      std::ranges::stable_sort(finalists, {}, [&](const Job* job) {
        return runner_.may_win(*job) ? static_cast<double>(median(job->turns)) : kInfinity;
      });
    }
  }

  Ratio compare_with_default(Job& challenger) {
    Ratio gain;
    const Clock::time_point start = Clock::now();
    for (const std::size_t turns : kLooks) {
      time({default_, &challenger}, is_counted() ? 1 : turns, Code::exact);
      if (!runner_.may_win(*default_) || !runner_.may_win(challenger)) break;
      std::vector<double> ratios;
      std::ranges::transform(default_->turns, challenger.turns, std::back_inserter(ratios),
                             std::divides<double>());
      if (is_counted()) return {ratios[0], ratios[0], ratios[0]};
      gain = median_ratio(ratios, kRisk / kLooks.size());
      if (gain.low > 1 || gain.high < kNotableGain || seconds_since(start) > kSecondsForMoreTurns) break;
    }
    return gain;
  }

  void keep_default(TuningVerdict verdict, const Ratio& gain) {
    const bool is_challenged = std::cmp_equal(tuning_.evaluations(), tuning_.space().size()) ||
                               runner_.ranking(order_).size() >= kLeastCompared;
    mark_winner(*default_, is_challenged ? verdict : TuningVerdict::unchallenged, gain);
  }

  void mark_winner(Job& winner, TuningVerdict verdict, const std::optional<Ratio>& gain) {
    Tuning& record = winner.won.emplace(
        Tuning{verdict, static_cast<std::int64_t>(tuning_.evaluations()), tuning_.space().size()});
    record.space_is_bound = !tuning_.space().is_listed();
    if (gain) {
      record.gain = rounded(gain->value);
      record.interval = {rounded(gain->low), rounded(gain->high)};
    }
    runner_.record({&winner});
    winner_ = &winner;
  }

  DeviceRunner& runner_;
  CaseTuning& tuning_;
  Job* default_;
  // The best first.
  Jobs order_;
  std::ptrdiff_t at_once_ = 1;
  const Job* winner_ = nullptr;
};

}  // namespace

std::vector<const Job*> hold_finals(DeviceRunner& runner, const std::vector<CaseTuning*>& cases,
                                    double weight) {
  std::deque<CaseFinals> all;
  for (CaseTuning* tuning : cases) all.emplace_back(runner, *tuning);
  while (!std::ranges::all_of(all, &CaseFinals::is_over)) {
    Jobs jobs;
    for (CaseFinals& finals : all) std::ranges::copy(finals.awaiting_gate(), std::back_inserter(jobs));
    if (!jobs.empty()) runner.gate(jobs, std::exchange(weight, 0));
    for (CaseFinals& finals : all) finals.decide();
  }
  runner.progress().advance("tuning", weight);
  std::vector<const Job*> winners(all.size());
  std::ranges::transform(all, winners.begin(), &CaseFinals::winner);
  return winners;
}

}  // namespace fuselab
