#include "harness/tune/tuner.h"

#include <future>
#include <ranges>

#include "harness/spec/launch_plan.h"
#include "harness/support/parallel.h"
#include "harness/tune/case_tuning.h"
#include "harness/tune/table_lookup.h"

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

double seconds_until(Clock::time_point moment) { return -seconds_since(moment); }

// For each case, its share of the search. They average 1.
using CaseWeights = std::map<const PlannedCase*, double>;

CaseWeights weigh_cases(const std::vector<const PlannedCase*>& cases, DeviceRunner& runner,
                        const TuneOptions& options) {
  CaseWeights weights;
  std::deque<Job> defaults;
  for (const PlannedCase* planned : cases) {
    weights[planned] = 1;
    if (!options.occurrences.contains(planned->id)) continue;
    if (const std::vector<Variant> usable = usable_variants(*planned, runner.device()); !usable.empty())
      defaults.push_back(runner.job_for(*planned, usable.front()));
  }
  if (defaults.empty()) return weights;
  runner.build(jobs_where(defaults, [](const Job& job) { return job.assessment().passing(); }));
  CaseWeights costs;
  double total = 0;
  for (; !defaults.empty(); defaults.pop_front()) {
    Job& job = defaults.front();
    runner.screen({&job}, Code::any_local_size);
    runner.time({&job}, {.turns = 3, .warm_ups = 1}, Code::any_local_size);
    if (const std::optional<Timing>& timing = job.assessment().timing)
      total += costs[job.planned] =
          options.occurrences.at(job.planned->id) * std::max(1.0, static_cast<double>(timing->median));
  }
  // A case whose default has failed keeps an average share.
  for (const auto& [planned, cost] : costs)
    weights[planned] = cost / total * static_cast<double>(costs.size());
  return weights;
}

class Tuner {
 public:
  Tuner(DeviceRunner& runner, const TuneOptions& options, const TableLookup& table, CaseWeights weights,
        std::size_t later_cases)
      : runner_(runner),
        options_(options),
        table_(table),
        weights_(std::move(weights)),
        weight_left_(static_cast<double>(weights_.size() + later_cases)) {}

  void tune(const PlannedCase& planned) {
    record_lacking_features(planned);
    find_winner(planned);
    weight_left_ -= weights_.at(&planned);
    runner_.progress().advance("tuning", 1 - std::exchange(progress_, 0));
    runner_.progress().case_done(planned.id, runner_.results_of(planned));
  }

  // A winner that has failed on a later case loses its own case too. True if there was one.
  bool replace_failed_winners() {
    const auto failed =
        std::ranges::stable_partition(winners_, [&](const Job& job) { return runner_.may_win(job); });
    const std::vector<Job> lost(failed.begin(), failed.end());
    winners_.erase(failed.begin(), failed.end());
    for (const Job& job : lost) find_winner(*job.planned);
    return !lost.empty();
  }

 private:
  // One result for each kernel that the device cannot run, so that the gap shows.
  void record_lacking_features(const PlannedCase& planned) {
    std::set<const Manifest*> seen;
    const Device& device = runner_.device();
    for (const Variant& variant : variants_on(planned, device)) {
      if (seen.insert(variant.kernel).second && device.missing_feature(variant.kernel->features))
        runner_.record(runner_.result_of(runner_.job_for(planned, variant)));
    }
  }

  // A count cannot show what threads gain, so under emulation each kernel has only its fewest.
  std::vector<Variant> tunable_variants(const PlannedCase& planned) const {
    std::vector<Variant> variants = usable_variants(planned, runner_.device());
    if (!runner_.device_record().emulated) return variants;
    const ResolvedCase resolved(planned.c);
    const auto threads = [&](const Variant& variant) { return threads_for(Binding(variant, resolved)); };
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
  std::deque<std::size_t> starts(const CaseTuning& tuning) const {
    const std::vector<Variant>& variants = tuning.variants();
    const Case& c = tuning.planned().c;
    std::deque<std::size_t> positions{0};
    const auto add = [&](const Variant& variant) {
      const auto position = static_cast<std::size_t>(std::ranges::find(variants, variant) - variants.begin());
      if (position < variants.size() && std::ranges::count(positions, position) == 0)
        positions.push_back(position);
    };
    if (const std::optional<TableChoice> choice =
            table_.choose(tuning.planned(), variants, runner_.options().cxx))
      add(choice->variant);
    std::multimap<std::tuple<bool, bool, double>, const Variant*> similar;
    for (const Job& winner : std::span(winners_).last(std::min(winners_.size(), kMostRemembered))) {
      const Case& other = winner.planned->c;
      if (other.op == c.op)
        similar.emplace(std::tuple(other.dtype != c.dtype, other.fields != c.fields,
                                   fuselab_table::detail::distance(other.shape, c.shape)),
                        &winner.variant());
    }
    for (auto next = similar.begin(); next != similar.end() && positions.size() <= kMostStarts; ++next)
      add(*next->second);
    for (std::size_t position = 1; position < variants.size(); ++position) {
      if (variants[position].kernel != variants[position - 1].kernel) add(variants[position]);
    }
    return positions;
  }

  void search(CaseTuning& tuning, std::size_t limit, Clock::time_point end) {
    // Where everything will be tried, order is of no use, and large batches build faster.
    const bool tries_all = limit == tuning.variants().size() && !options_.end;
    const Strategy strategy = tries_all ? Strategy::exhaustive : options_.strategy;
    const std::size_t jobs = runner_.options().jobs;
    const std::size_t full_batch = strategy == Strategy::bayesian
                                       ? std::clamp(jobs, kLeastBatch, kLargestGuidedBatch)
                                       : kBlindBatchPerLane * jobs;
    const Space space = space_of(tuning.variants());
    Search search(space, strategy, hash_number(tuning.planned().id, runner_.options().seed), starts(tuning));
    const auto tell = [&](std::size_t position) {
      const Job& job = tuning.tried().at(position);
      search.tell(position, runner_.may_win(job) ? static_cast<double>(job.assessment().timing.value().median)
                                                 : kInfinity);
    };
    for (const auto& [position, job] : tuning.tried()) tell(position);

    // With a budget, the first batch shows how many the time allows.
    std::size_t size = !options_.end ? full_batch : seconds_until(end) > 0 ? kLeastBatch : 1;
    while (search.evaluations() < limit && (seconds_until(end) > 0 || tuning.ranking().empty())) {
      const Clock::time_point start = Clock::now();
      std::vector<std::size_t> batch;
      while (batch.size() < size && search.evaluations() < limit) batch.push_back(search.next().value());
      tuning.screen(batch);
      std::ranges::for_each(batch, tell);
      const double affordable = seconds_until(end) / seconds_since(start) * static_cast<double>(batch.size());
      size = static_cast<std::size_t>(
          std::clamp(affordable, 1.0, static_cast<double>(std::min(full_batch, 4 * size))));
      const double done = std::max(
          static_cast<double>(batch.size()) / static_cast<double>(limit),
          seconds_since(start) / std::max(seconds_since(start), seconds_until(end)) * (1 - progress_));
      const double step = std::min(done, 1 - progress_) * (1 - kShareOfFinals);
      progress_ += step;
      runner_.progress().advance("tuning", step);
    }
  }

  // The winner that the store has, if it still stands and no higher limit has opened the case again.
  const Job* recorded_winner(CaseTuning& tuning, std::size_t limit) {
    const Job* winner = nullptr;
    for (auto& [position, job] : tuning.tried()) {
      if (!job.won) continue;
      if (winner == nullptr && runner_.may_win(job) && (options_.end || tuning.tried().size() >= limit)) {
        winner = &job;
      } else {
        job.won.reset();
        runner_.record({&job});
      }
    }
    return winner;
  }

  std::size_t most_evaluations(double weight) const {
    const double heaviest = std::ranges::max(weights_ | std::views::values);
    if (weight == heaviest || options_.max_evals == TuneOptions{}.max_evals) return options_.max_evals;
    const auto share = static_cast<std::size_t>(static_cast<double>(options_.max_evals) * weight / heaviest);
    return std::min(options_.max_evals, std::max(share, kLeastBatch));
  }

  Clock::time_point end_of_search(double weight) const {
    if (!options_.end) return Clock::time_point::max();
    const double share = seconds_until(*options_.end) * weight / std::max(weight, weight_left_);
    const double finals =
        finals_held_ == 0 ? kShareOfFinals * std::min(share, 20.0) : finals_seconds_ / finals_held_;
    return seconds_from_now(share - std::min(finals, kMostShareOfFinals * share));
  }

  void find_winner(const PlannedCase& planned) {
    CaseTuning tuning(runner_, planned, tunable_variants(planned));
    if (tuning.variants().empty()) return;
    const double weight = weights_.at(&planned);
    const std::size_t limit = std::min(most_evaluations(weight), tuning.variants().size());
    const Job* winner = recorded_winner(tuning, limit);
    if (winner == nullptr) {
      search(tuning, limit, end_of_search(weight));
      const Clock::time_point start = Clock::now();
      winner = tuning.hold_finals();
      finals_seconds_ += seconds_since(start);
      ++finals_held_;
    }
    if (winner != nullptr) winners_.emplace_back(*winner).test.reset();
  }

  DeviceRunner& runner_;
  const TuneOptions& options_;
  const TableLookup& table_;
  CaseWeights weights_;
  double weight_left_;
  std::vector<Job> winners_;
  double finals_seconds_ = 0;
  double finals_held_ = 0;
  // Of the case in hand.
  double progress_ = 0;
};

// While a GPU works on one case, the host's processors are idle. This has them compute the reference for
// the next cases. Beside a device that is the host's own processor, it does nothing.
class Prefetch {
 public:
  explicit Prefetch(DeviceRunner& runner) : runner_(runner) {}

  // Starts on the case's first test vector. False if there is no processor or no memory for it now.
  bool prepare(const PlannedCase& planned) {
    const double own_bytes = ResolvedCase(planned.c).working_bytes();
    double bytes = own_bytes;
    for (const Pending& pending : pending_) bytes += pending.bytes;
    if (runner_.device().info.type == protocol::DeviceType::cpu ||
        pending_.size() >= runner_.options().jobs / 4 || bytes > physical_memory_bytes() / 3) {
      return false;
    }
    const auto make = [this, &planned] {
      const std::vector<Variant> variants = usable_variants(planned, runner_.device());
      const Job job = variants.empty() ? Job{} : runner_.job_for(planned, variants.front());
      return job.planned != nullptr && job.assessment().passing() ? runner_.test_vector_for(job, false)
                                                                  : nullptr;
    };
    pending_.push_back({own_bytes, std::async(std::launch::async, make)});
    return true;
  }

  // Lets go of the oldest.
  void release() {
    if (!pending_.empty()) pending_.pop_front();
  }

 private:
  struct Pending {
    double bytes = 0;
    std::future<std::shared_ptr<const TestVector>> test;
  };

  DeviceRunner& runner_;
  std::deque<Pending> pending_;
};

}  // namespace

void tune_on_device(const Plan& plan, DeviceRunner& runner, const TuneOptions& options,
                    const TableLookup& table, std::size_t later_cases) {
  const std::vector<ProbeGroup> groups = probe_groups_of(plan);
  runner.use_probe_groups(groups);
  std::vector<const PlannedCase*> cases;
  for (const ProbeGroup& group : groups) {
    std::ranges::copy_if(group, std::back_inserter(cases), [&](const PlannedCase* planned) {
      return count_variants(*planned, runner.device().backend) > 0;
    });
  }
  Tuner tuner(runner, options, table, weigh_cases(cases, runner, options), later_cases);
  Prefetch prefetch(runner);
  for (std::size_t index = 0, prepared = 0; index < cases.size(); ++index) {
    for (prepared = std::max(prepared, index); prepared < cases.size() && prefetch.prepare(*cases[prepared]);)
      ++prepared;
    tuner.tune(*cases[index]);
    prefetch.release();
  }
  while (tuner.replace_failed_winners()) continue;
}

}  // namespace fuselab
