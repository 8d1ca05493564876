#include "harness/tune/finals.h"

#include "harness/spec/case_json.h"
#include "harness/support/statistics.h"

namespace fuselab {
namespace {

constexpr std::size_t kMostFinalists = 8;
constexpr double kSlowestFinalist = 1.25;
constexpr std::size_t kRoundsOfHeat = 3;
// The duel is judged after each of these numbers of rounds, and each look takes its part of the risk.
constexpr std::array<std::size_t, 3> kLooks{12, 24, 48};
constexpr double kRisk = 0.05;
constexpr double kSecondsForMoreRounds = 1;
// Less than this is not worth leaving the default for; and if more than the other may hide in the
// interval, the measurement has not told.
constexpr double kLeastGain = 1.01;
constexpr double kNotableGain = 1.05;

// Halves the field after each heat. The best come first.
Contestants run_heats(Contest& contest) {
  Contestants order = contest.ranking();
  if (contest.is_counted() || order.empty()) return order;
  const double limit = kSlowestFinalist * static_cast<double>(order.front()->timing.value().median);
  std::size_t field = std::ranges::count_if(order, [&](const Contestant* one) {
    return static_cast<double>(std::ranges::min(one->timing.value().samples)) <= limit;
  });
  Contest::Turns turns;
  for (field = std::min(field, kMostFinalists); field > 1; field = (field + 1) / 2) {
    const Contestants heat(order.begin(), order.begin() + static_cast<std::ptrdiff_t>(field));
    contest.interleave(heat, kRoundsOfHeat, turns);
    std::ranges::stable_sort(std::span(order).first(field), {}, [&](const Contestant* one) {
      return one->in_the_running() ? quantile(turns.at(one), 0.5) : kInfinity;
    });
  }
  return order;
}

// The first of `order` that passes the gate. Once one has failed, its fault may be its whole kernel's,
// so ever more are tried at once.
Contestant* first_to_pass(Contest& contest, const Contestants& order, Contestant* usual) {
  Contestants group;
  if (usual != nullptr && usual->in_the_running() && !usual->gated) group.push_back(usual);
  for (std::size_t next = 0, size = 1; next < order.size(); ++next) {
    if (!order[next]->in_the_running()) continue;
    if (!order[next]->gated) {
      std::ranges::copy_if(
          std::span(order).subspan(next, std::min(size, order.size() - next)), std::back_inserter(group),
          [&](const Contestant* one) { return one != usual && one->in_the_running() && !one->gated; });
      contest.gate(std::exchange(group, {}));
      size *= 2;
    }
    if (order[next]->in_the_running()) return order[next];
  }
  return nullptr;
}

// On fresh samples: those that chose the challenger would flatter it.
Ratio duel(Contest& contest, Contestant& usual, Contestant& challenger) {
  Contest::Turns turns;
  Ratio gain;
  const Clock::time_point start = Clock::now();
  for (const std::size_t rounds :
       contest.is_counted() ? std::vector<std::size_t>{1} : std::vector(kLooks.begin(), kLooks.end())) {
    contest.interleave({&usual, &challenger}, rounds - turns[&usual].size(), turns);
    if (!usual.in_the_running() || !challenger.in_the_running()) break;
    std::vector<double> ratios;
    std::ranges::transform(turns[&usual], turns[&challenger], std::back_inserter(ratios), std::divides<>());
    gain = contest.is_counted() ? Ratio{ratios[0], ratios[0], ratios[0]}
                                : median_ratio(ratios, kRisk / kLooks.size());
    if (gain.low > 1 || gain.high < kNotableGain || seconds_since(start) > kSecondsForMoreRounds) break;
  }
  return gain;
}

void crown(Contest& contest, const Contestant& winner, const char* verdict,
           const std::optional<Ratio>& gain) {
  Json tuning{{"verdict", verdict},
              {"evaluated", contest.contestants().size()},
              {"space", contest.variants().size()}};
  if (gain) {
    tuning["gain"] = rounded(gain->value);
    tuning["interval"] = {rounded(gain->low), rounded(gain->high)};
  }
  contest.record(winner, {{"winner", true}, {"tuning", tuning}});
}

}  // namespace

const Contestant* hold_finals(Contest& contest) {
  const Contestants order = run_heats(contest);
  const auto first = contest.contestants().find(0);
  Contestant* usual = first != contest.contestants().end() ? &first->second : nullptr;
  // A further round is for one that failed while it was timed.
  while (Contestant* best = first_to_pass(contest, order, usual)) {
    if (best == usual || usual == nullptr || !usual->in_the_running()) {
      Contest::Turns turns;
      contest.interleave({best}, contest.is_counted() ? 1 : 2 * kRoundsOfHeat, turns);
      if (!best->in_the_running()) continue;
      crown(contest, *best, best == usual ? "default" : "no_default",
            best == usual ? std::optional(Ratio{}) : std::nullopt);
      return best;
    }
    const Ratio gain = duel(contest, *usual, *best);
    if (!usual->in_the_running() || !best->in_the_running()) continue;
    const bool is_faster = contest.is_counted()
                               ? best->timing.value().standing() < usual->timing.value().standing()
                               : gain.low > 1 && gain.value > kLeastGain;
    crown(contest, is_faster ? *best : *usual,
          is_faster                  ? "faster"
          : gain.high > kNotableGain ? "noisy"
                                     : "tie",
          gain);
    return is_faster ? best : usual;
  }
  return nullptr;
}

}  // namespace fuselab
