#include "harness/tune/tuner.h"

#include "harness/tune/finals.h"
#include "harness/tune/prefetch.h"
#include "harness/tune/variant_space.h"

namespace fuselab {
namespace {

// Winners of this many similar cases are tried first; the latest are looked through for them.
constexpr std::size_t kMostStarts = 3;
constexpr std::size_t kMostRemembered = 256;
// A model learns between batches, so they are just large enough to keep the lanes busy.
constexpr std::size_t kLeastBatch = 4;
constexpr std::size_t kLargestGuidedBatch = 12;
constexpr std::size_t kBlindBatchPerLane = 64;
// Until a case has shown how long its finals take.
constexpr double kShareOfFinals = 0.4;
// The first finals include probes that later cases are spared, and must not leave those without a search.
constexpr double kMostShareOfFinals = 0.6;

bool has_variants(const PlannedCase& planned, Backend backend) {
  return std::ranges::any_of(planned.variants,
                             [&](const Variant& variant) { return variant.kernel->backend == backend; });
}

double seconds_until(Clock::time_point moment) { return -seconds_since(moment); }

class Tuner {
 public:
  Tuner(Stages& stages, const TuneOptions& options, const TableLookup& table, std::size_t cases)
      : stages_(stages), options_(options), table_(table), cases_left_(cases) {}

  void tune(const PlannedCase& planned, ProbeGroupState& family) {
    record_lacking_features(planned);
    if (std::vector<Variant> variants = tunable_variants(planned); !variants.empty()) {
      Contest contest(stages_, planned, std::move(variants), family);
      if (const Contestant* winner = find_winner(contest)) winners_.emplace_front(&planned, winner->variant);
      if (winners_.size() > kMostRemembered) winners_.pop_back();
    }
    --cases_left_;
    stages_.observer().advance("tuning", 1 - std::exchange(progress_, 0));
    stages_.observer().case_done(planned.id);
  }

 private:
  // One result for each kernel that the device cannot run, so that the gap shows.
  void record_lacking_features(const PlannedCase& planned) {
    std::set<const Manifest*> seen;
    const Device& device = stages_.rig().device();
    for (const Variant& variant : variants_for(planned, device.backend)) {
      if (!seen.insert(variant.kernel).second || !device.missing_feature(variant.kernel->features)) continue;
      Candidate candidate{variant};
      stages_.skip_if_unfit(candidate, planned.c);
      stages_.observer().record({planned.c, variant, candidate.assessment, std::nullopt});
    }
  }

  // A count cannot show what threads gain, so under emulation each kernel has only its fewest.
  std::vector<Variant> tunable_variants(const PlannedCase& planned) const {
    std::vector<Variant> variants = usable_variants(planned, stages_.rig().device());
    if (!stages_.record().emulated) return variants;
    const ResolvedCase resolved(planned.c);
    const auto threads = [&](const Variant& variant) {
      return Binding(variant, resolved).evaluate(variant.kernel->call.threads);
    };
    std::map<const Manifest*, double> fewest;
    for (const Variant& variant : variants) {
      double& least = fewest.try_emplace(variant.kernel, kInfinity).first->second;
      least = std::min(least, threads(variant));
    }
    std::erase_if(variants,
                  [&](const Variant& variant) { return threads(variant) > fewest.at(variant.kernel); });
    return variants;
  }

  // The default, the table's choice, the winners of the most similar cases, and each other kernel's default.
  std::deque<std::size_t> starts(const Contest& contest) const {
    const std::vector<Variant>& variants = contest.variants();
    const Case& c = contest.planned().c;
    std::deque<std::size_t> positions{0};
    const auto add = [&](const Variant& variant) {
      const auto position = static_cast<std::size_t>(std::ranges::find(variants, variant) - variants.begin());
      if (position < variants.size() && std::ranges::count(positions, position) == 0)
        positions.push_back(position);
    };
    if (const std::optional<TableChoice> choice = table_.choose(contest.planned(), variants))
      add(choice->variant);
    std::multimap<std::tuple<bool, bool, double>, const Variant*> similar;
    for (const auto& [other, variant] : winners_) {
      if (other->c.op == c.op)
        similar.emplace(std::tuple(other->c.dtype != c.dtype, other->c.fields != c.fields,
                                   shape_distance(other->c.shape, c.shape)),
                        &variant);
    }
    for (auto next = similar.begin(); next != similar.end() && positions.size() <= kMostStarts; ++next)
      add(*next->second);
    for (std::size_t position = 1; position < variants.size(); ++position) {
      if (variants[position].kernel != variants[position - 1].kernel) add(variants[position]);
    }
    return positions;
  }

  void search(Contest& contest, std::size_t limit, Clock::time_point end) {
    // Where everything will be tried, order is of no use, and large batches build faster.
    const bool tries_all = limit == contest.variants().size() && !options_.end;
    const Strategy strategy = tries_all ? Strategy::exhaustive : options_.strategy;
    const std::size_t jobs = stages_.rig().options().jobs;
    const std::size_t full_batch = strategy == Strategy::bayesian
                                       ? std::clamp(jobs, kLeastBatch, kLargestGuidedBatch)
                                       : kBlindBatchPerLane * jobs;
    const Space space = space_of(contest.variants());
    Search search(space, strategy, hash_number(contest.planned().id, stages_.rig().options().seed),
                  starts(contest));
    const auto tell = [&](std::size_t position) {
      const Contestant& contestant = contest.contestants().at(position);
      search.tell(position,
                  contestant.in_the_running() ? static_cast<double>(contestant.timing->median) : kInfinity);
    };
    for (const auto& [position, contestant] : contest.contestants()) tell(position);

    // With a budget, the first batch shows how many the time allows.
    std::size_t size = !options_.end ? full_batch : seconds_until(end) > 0 ? kLeastBatch : 1;
    while (search.evaluations() < limit && (seconds_until(end) > 0 || contest.ranking().empty())) {
      const Clock::time_point start = Clock::now();
      std::vector<std::size_t> batch;
      while (batch.size() < size && search.evaluations() < limit) batch.push_back(search.next().value());
      contest.screen(batch);
      std::ranges::for_each(batch, tell);
      const double affordable = seconds_until(end) / seconds_since(start) * static_cast<double>(batch.size());
      size = static_cast<std::size_t>(
          std::clamp(affordable, 1.0, static_cast<double>(std::min(full_batch, 4 * size))));
      const double done = std::max(
          static_cast<double>(batch.size()) / static_cast<double>(limit),
          seconds_since(start) / std::max(seconds_since(start), seconds_until(end)) * (1 - progress_));
      const double step = std::min(done, 1 - progress_) * (1 - kShareOfFinals);
      progress_ += step;
      stages_.observer().advance("tuning", step);
    }
  }

  const Contestant* find_winner(Contest& contest) {
    const std::size_t limit = std::min(options_.max_evals, contest.variants().size());
    for (const auto& [position, contestant] : contest.contestants()) {
      if (!stages_.observer().earlier(result_id(contest.planned().c, contestant.variant))->is_winner)
        continue;
      if (options_.end || contest.contestants().size() >= limit) return &contestant;
      // The limit has been raised, so the case is open again.
      contest.record(contestant);
    }
    Clock::time_point end = Clock::time_point::max();
    if (options_.end) {
      const double share = seconds_until(*options_.end) / static_cast<double>(cases_left_);
      const double finals =
          finals_held_ == 0 ? kShareOfFinals * std::min(share, 20.0) : finals_seconds_ / finals_held_;
      end = seconds_from_now(share - std::min(finals, kMostShareOfFinals * share));
    }
    search(contest, limit, end);
    const Clock::time_point start = Clock::now();
    const Contestant* winner = hold_finals(contest);
    finals_seconds_ += seconds_since(start);
    ++finals_held_;
    return winner;
  }

  Stages& stages_;
  const TuneOptions& options_;
  const TableLookup& table_;
  std::size_t cases_left_;
  std::deque<std::pair<const PlannedCase*, Variant>> winners_;
  double finals_seconds_ = 0;
  double finals_held_ = 0;
  // Of the case in hand.
  double progress_ = 0;
};

}  // namespace

std::size_t count_cases(const Plan& plan, Backend backend) {
  return std::ranges::count_if(plan,
                               [&](const PlannedCase& planned) { return has_variants(planned, backend); });
}

void tune_on_device(const Plan& plan, Stages& stages, const TuneOptions& options, const TableLookup& table,
                    std::size_t later_cases) {
  const Backend backend = stages.rig().device().backend;
  Tuner tuner(stages, options, table, count_cases(plan, backend) + later_cases);
  std::deque<ProbeGroupState> families;
  std::vector<std::pair<const PlannedCase*, ProbeGroupState*>> cases;
  for (const ProbeGroup& family : probe_groups_of(plan)) {
    ProbeGroupState& probes = families.emplace_back();
    for (const PlannedCase* planned : family) {
      probes.cases.push_back(&planned->c);
      if (has_variants(*planned, backend)) cases.emplace_back(planned, &probes);
    }
  }
  Prefetch ahead(stages);
  for (std::size_t index = 0, prepared = 0; index < cases.size(); ++index) {
    for (prepared = std::max(prepared, index);
         prepared < cases.size() && ahead.prepare(*cases[prepared].first);)
      ++prepared;
    tuner.tune(*cases[index].first, *cases[index].second);
    ahead.release();
  }
}

}  // namespace fuselab
