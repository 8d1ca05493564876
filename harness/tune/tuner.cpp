#include "harness/tune/tuner.h"

#include <ranges>
#include <set>

#include "harness/support/parallel.h"
#include "harness/tune/budget.h"
#include "harness/tune/finals.h"
#include "harness/tune/table_lookup.h"

namespace fuselab {
namespace {

// The best variants of this many similar cases are tried early; the latest are looked through for them.
constexpr std::size_t kMostStarts = 3;
constexpr std::size_t kMostRemembered = 256;
// A model learns between batches, so they are just large enough to keep the lanes busy.
constexpr std::size_t kLeastBatch = 4;
constexpr std::size_t kLargestGuidedBatch = 12;
constexpr std::size_t kLargestRoundPerLane = 64;
// Of a wave, for each lane past the first.
constexpr std::size_t kCasesPerLane = 8;
constexpr double kWaveShareOfMemory = 0.25;
// Once the time is up, a case in which nothing has passed gets no more evaluations than this.
constexpr std::size_t kMostInVain = 200;
// Of the progress.
constexpr double kShareOfSearch = 0.4;
constexpr double kShareOfGate = 0.5;

using PlannedCases = std::vector<const PlannedCase*>;
using CaseWeights = std::map<const PlannedCase*, double>;

double seconds_until(Clock::time_point moment) { return -seconds_since(moment); }

// Cases that are tuned together: enough to fill the lanes, while their test vectors fit into memory.
std::vector<PlannedCases> waves_of(const PlannedCases& cases, std::size_t lanes) {
  std::vector<PlannedCases> waves;
  const double most_bytes = kWaveShareOfMemory * physical_memory_bytes();
  double bytes = 0;
  for (const PlannedCase* planned : cases) {
    const double own_bytes = ResolvedCase(planned->c).working_bytes();
    bytes += own_bytes;
    if (waves.empty() || waves.back().size() > kCasesPerLane * (lanes - 1) || bytes > most_bytes) {
      waves.emplace_back();
      bytes = own_bytes;
    }
    waves.back().push_back(planned);
  }
  return waves;
}

// What the case costs with this variant, in all its occurrences.
double weight_with(const Job& job, const TuneOptions& options) {
  const auto found = options.occurrences.find(job.planned->id);
  return (found != options.occurrences.end() ? found->second : 1) *
         std::max(1.0, static_cast<double>(job.assessment().timing.value().median));
}

// With the defaults, which are not checked yet. These times decide nothing else.
CaseWeights weigh_cases(const PlannedCases& cases, DeviceRunner& runner, const TuneOptions& options) {
  std::deque<Job> defaults;
  for (const PlannedCase* planned : cases) {
    if (cases.size() == 1 || (!options.end && options.occurrences.empty())) break;
    if (const std::vector<Variant> usable = usable_variants(*planned, runner.device()); !usable.empty())
      defaults.push_back(runner.job_for(*planned, usable.front()));
  }
  const Jobs jobs = jobs_where(defaults, [](const Job& job) { return job.assessment().passing(); });
  if (!jobs.empty()) runner.build(jobs);
  runner.time(jobs, {.turns = 3, .warm_ups = 1}, Code::any_local_size);
  CaseWeights weights;
  double total = 0;
  for (const Job* job : jobs) {
    if (job->assessment().timing) total += weights[job->planned] = weight_with(*job, options);
  }
  // A case whose default has failed gets an average share.
  const double average = weights.empty() ? 1 : total / static_cast<double>(weights.size());
  for (const PlannedCase* planned : cases) weights.try_emplace(planned, average);
  return weights;
}

class Tuner {
 public:
  // `end` is when the work on this device should end.
  Tuner(DeviceRunner& runner, const TuneOptions& options, const TableLookup& table, const PlannedCases& cases,
        std::optional<Clock::time_point> end)
      : runner_(runner),
        options_(options),
        table_(table),
        cases_(cases),
        end_(end),
        weights_(weigh_cases(cases, runner, options)),
        first_weights_(weights_),
        heaviest_(std::ranges::max(weights_ | std::views::values)) {}

  void run() {
    std::ranges::for_each(cases_, std::bind_front(&Tuner::record_lacking_features, this));
    if (end_) {
      spend_budget();
    } else {
      for (const PlannedCases& wave : waves_of(cases_, lanes())) {
        tune(wave, kInfinity);
        report(wave);
      }
    }
    while (replace_failed_winners()) continue;
    if (end_) report(cases_);
  }

 private:
  struct Lead {
    const PlannedCase* planned = nullptr;
    Variant variant;
  };
  using Tunings = std::vector<CaseTuning*>;

  std::size_t lanes() const { return runner_.options().jobs; }

  void advance_to(double cases) {
    const double step = std::clamp(cases, progress_, static_cast<double>(cases_.size())) - progress_;
    progress_ += step;
    runner_.progress().advance("tuning", step);
  }

  void report(const PlannedCases& done) {
    advance_to(reported_ += static_cast<double>(done.size()));
    for (const PlannedCase* planned : done)
      runner_.progress().case_done(planned->id, runner_.results_of(*planned));
  }

  // One result for each kernel that the device cannot run, so that the gap shows.
  void record_lacking_features(const PlannedCase* planned) {
    std::set<const Manifest*> seen;
    const Device& device = runner_.device();
    for (const Variant& variant : variants_on(*planned, device)) {
      if (seen.insert(variant.kernel).second && device.missing_feature(variant.kernel->features))
        runner_.record(runner_.result_of(runner_.job_for(*planned, variant)));
    }
  }

  double weight_of(const PlannedCases& cases) const {
    double sum = 0;
    for (const PlannedCase* planned : cases) sum += weights_.at(planned);
    return sum;
  }

  void spend_budget() {
    Budget budget(seconds_until(end_.value()));
    PlannedCases open = cases_;
    double seconds = budget.seconds_of_search(seconds_until(end_.value()));
    do {
      finals_seconds_ = 0;
      double weight_left = weight_of(open);
      for (const PlannedCases& wave : waves_of(open, lanes())) {
        const double weight = weight_of(wave);
        seconds -= tune(wave, seconds * weight / std::max(weight, weight_left));
        weight_left -= weight;
      }
      std::erase_if(open, [&](const PlannedCase* planned) { return exhausted_.contains(planned); });
      budget.note_finals(finals_seconds_);
      seconds = budget.seconds_of_search(seconds_until(end_.value()));
    } while (!open.empty() && seconds > 0);
  }

  // A winner that has failed on a later case loses its own case too. True if there was one.
  bool replace_failed_winners() {
    PlannedCases lost = cases_;
    std::erase_if(lost, [&](const PlannedCase* planned) {
      return !winners_.contains(planned) || runner_.may_win(winners_.at(planned));
    });
    for (const PlannedCases& wave : waves_of(lost, lanes())) tune(wave, end_ ? 0 : kInfinity);
    return !lost.empty();
  }

  std::size_t most_evaluations(const PlannedCase& planned) const {
    const double share = first_weights_.at(&planned) / heaviest_;
    if (share == 1 || options_.occurrences.empty() || options_.max_evals == TuneOptions{}.max_evals)
      return options_.max_evals;
    const auto evaluations = static_cast<std::size_t>(static_cast<double>(options_.max_evals) * share);
    return std::min(options_.max_evals, std::max(evaluations, kLeastBatch));
  }

  // A worker holds one test vector at a time. Over a link, or with a huge one, it is slow to change it.
  bool is_searched_alone(const CaseTuning& tuning) const {
    if (runner_.options().worker.host->is_remote() || tuning.room() == 0) return true;
    const Job job = runner_.job_for(tuning.planned(), tuning.space().listed().front());
    return job.assessment().passing() && runner_.test_vector_for(job, false)->is_huge();
  }

  // Finds each a winner, after searching for about `seconds`. Gives the time that the search took.
  double tune(const PlannedCases& wave, double seconds) {
    const Clock::time_point start = Clock::now();
    std::deque<CaseTuning> held;
    Tunings tunings;
    for (const PlannedCase* planned : wave) {
      tunings.push_back(
          &held.emplace_back(runner_, *planned, options_.strategy, most_evaluations(*planned), !end_));
      if (const std::optional<TableChoice> choice =
              table_.choose(*planned, held.back().space().listed(), runner_.options().cxx))
        table_choices_.insert_or_assign(planned, choice->variant);
    }
    std::vector<Tunings> groups(1);
    for (CaseTuning* tuning : tunings)
      (is_searched_alone(*tuning) ? groups.emplace_back() : groups.front()).push_back(tuning);
    double weight_left = weight_of(wave);
    for (const Tunings& group : groups) {
      double weight = 0;
      for (const CaseTuning* tuning : group) weight += weights_.at(&tuning->planned());
      if (!group.empty())
        search(group, (seconds - seconds_since(start)) * weight / std::max(weight, weight_left));
      weight_left -= weight;
    }
    const double searched = seconds_since(start);
    choose_winners(tunings);
    finals_seconds_ += seconds_since(start) - searched;
    return searched;
  }

  void choose_winners(const Tunings& tunings) {
    const auto keep = [&](const CaseTuning& tuning, const Job* winner) {
      winners_.erase(&tuning.planned());
      if (winner == nullptr) return;
      winners_.emplace(&tuning.planned(), *winner).first->second.test.reset();
      note_lead(*winner);
    };
    Tunings undecided;
    for (CaseTuning* tuning : tunings) {
      if (tuning->room() == 0) exhausted_.insert(&tuning->planned());
      const Job* standing = tuning->standing_winner();
      keep(*tuning, standing);
      if (standing == nullptr) undecided.push_back(tuning);
    }
    const double weight = end_ ? 0
                               : std::min(kShareOfGate * static_cast<double>(undecided.size()),
                                          static_cast<double>(cases_.size()) - progress_);
    progress_ += weight;
    const std::vector<const Job*> winners = hold_finals(runner_, undecided, weight);
    for (std::size_t index = 0; index < winners.size(); ++index) keep(*undecided[index], winners[index]);
  }

  void note_lead(const Job& job) {
    if (end_) weights_[job.planned] = weight_with(job, options_);
    std::erase_if(leads_, [&](const Lead& lead) { return lead.planned == job.planned; });
    leads_.push_back({job.planned, job.variant()});
    if (leads_.size() > kMostRemembered) leads_.pop_front();
  }

  // The table's choice, and up to `most` of the variants that lead in the most similar cases.
  void suggest_starts(CaseTuning& tuning, std::size_t most) const {
    const Case& c = tuning.planned().c;
    std::multimap<std::tuple<bool, bool, double>, const Variant*> similar;
    for (const Lead& lead : leads_) {
      const Case& other = lead.planned->c;
      if (other.op == c.op && &other != &c)
        similar.emplace(std::tuple(other.dtype != c.dtype, other.fields != c.fields,
                                   fuselab_table::detail::distance(other.shape, c.shape)),
                        &lead.variant);
    }
    Space::Points points;
    const auto add = [&](const Variant& variant) {
      const std::optional<Space::Point> point = tuning.space().find(variant);
      if (point && *point != tuning.space().space().listed.front() && std::ranges::count(points, *point) == 0)
        points.push_back(*point);
    };
    if (const auto choice = table_choices_.find(&tuning.planned()); choice != table_choices_.end())
      add(choice->second);
    for (auto next = similar.begin(); next != similar.end() && points.size() < kMostStarts; ++next)
      add(*next->second);
    std::erase_if(points, [&](const Space::Point& point) { return tuning.has_tried(point); });
    points.resize(std::min(points.size(), most));
    tuning.suggest(points);
  }

  std::size_t batch_of(const CaseTuning& tuning, std::size_t cases) const {
    if (!tuning.is_guided()) return kLargestRoundPerLane * lanes();
    return std::clamp(std::max(lanes() / cases, std::min(lanes(), tuning.evaluations() / 2)), kLeastBatch,
                      kLargestGuidedBatch);
  }

  // How many variants each case tries in the next round.
  std::vector<std::size_t> plan_round(const Tunings& tunings, double seconds) {
    std::vector<BudgetClaim> claims;
    for (const CaseTuning* tuning : tunings) {
      // Until a case has shown what its evaluations take, it gets few.
      const auto own = seconds_each_.find(&tuning->planned());
      const std::size_t batch = batch_of(*tuning, tunings.size());
      claims.push_back({weights_.at(&tuning->planned()),
                        own != seconds_each_.end() ? own->second : usual_seconds_each_, tuning->evaluations(),
                        end_ ? std::min(batch, std::max(kLeastBatch, 4 * tuning->evaluations())) : batch,
                        tuning->room()});
    }
    // A round takes half of what is left, since these times are rough.
    std::vector<std::size_t> counts = deal_evaluations(claims, end_ ? seconds / 2 : 0);
    std::size_t room = kLargestRoundPerLane * lanes();
    for (std::size_t index = 0; index < counts.size(); ++index) {
      const BudgetClaim& claim = claims[index];
      if (!end_) counts[index] = std::min({claim.batch, claim.room, room});
      if (end_ && counts[index] == 0 && claim.evaluated < kMostInVain && tunings[index]->best() == nullptr)
        counts[index] = std::min(claim.room, std::max<std::size_t>(1, claim.evaluated / 2));
      room -= std::min(room, counts[index]);
    }
    return counts;
  }

  // Builds and checks the next variants of all cases at once, and then times them. False if there were none.
  bool run_round(const Tunings& tunings, const std::vector<std::size_t>& counts) {
    const Clock::time_point start = Clock::now();
    std::vector<Jobs> batches(tunings.size());
    in_parallel(tunings.size(), lanes(), [&](std::size_t index, std::size_t /*lane*/) {
      CaseTuning& tuning = *tunings[index];
      if (counts[index] == 0) return;
      // Later, half of a batch is left to the model.
      if (tuning.evaluations() == 0 || tuning.is_guided())
        suggest_starts(tuning, tuning.evaluations() == 0 ? kMostStarts : (counts[index] + 1) / 2);
      batches[index] = tuning.propose(counts[index]);
      // Workers that go from case to case would compute the reference again each time.
      for (Job* job : tunings.size() > 1 ? batches[index] : Jobs{}) {
        if (job->assessment().passing()) (job->test = runner_.test_vector_for(*job, false))->tensors();
      }
    });
    Jobs all;
    for (const Jobs& batch : batches) all.insert(all.end(), batch.begin(), batch.end());
    if (all.empty()) return std::ranges::max(counts) > 0;
    runner_.screen(all, Code::any_local_size);
    // Counts need no quiet machine, so the cases can share the lanes for those too.
    const bool is_counted = runner_.device_record().emulated;
    if (is_counted) runner_.time(all, {}, Code::any_local_size);
    const double shared = seconds_since(start) / static_cast<double>(all.size());
    for (std::size_t index = 0; index < tunings.size(); ++index) {
      if (batches[index].empty()) continue;
      const Clock::time_point own = Clock::now();
      if (!is_counted) tunings[index]->measure(batches[index]);
      tunings[index]->learn(batches[index]);
      seconds_each_[&tunings[index]->planned()] =
          shared + seconds_since(own) / static_cast<double>(batches[index].size());
      if (const Job* best = tunings[index]->best()) note_lead(*best);
    }
    usual_seconds_each_ = seconds_since(start) / static_cast<double>(all.size());
    return true;
  }

  void search(const Tunings& tunings, double seconds) {
    const Clock::time_point start = Clock::now();
    const double before = progress_;
    while (run_round(tunings, plan_round(tunings, seconds - seconds_since(start)))) {
      double done = 0;
      for (const CaseTuning* tuning : tunings) {
        const auto evaluations = static_cast<double>(tuning->evaluations());
        done += evaluations / std::max(1.0, evaluations + static_cast<double>(tuning->room()));
      }
      const double elapsed = seconds_since(start_);
      advance_to(end_ ? static_cast<double>(cases_.size()) * elapsed /
                            (elapsed + std::max(1.0, seconds_until(*end_)))
                      : before + kShareOfSearch * done);
    }
  }

  DeviceRunner& runner_;
  const TuneOptions& options_;
  const TableLookup& table_;
  const PlannedCases& cases_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> end_;
  // With the best variants so far, and with the defaults.
  CaseWeights weights_;
  CaseWeights first_weights_;
  double heaviest_;

  std::map<const PlannedCase*, Variant> table_choices_;
  std::map<const PlannedCase*, Job> winners_;
  // The best so far of the latest cases.
  std::deque<Lead> leads_;
  // Those that may try no more variants.
  std::set<const PlannedCase*> exhausted_;

  // What an evaluation has taken in the last round: of each case, and of any.
  std::map<const PlannedCase*, double> seconds_each_;
  double usual_seconds_each_ = 0.1;
  double finals_seconds_ = 0;
  // In cases.
  double progress_ = 0;
  double reported_ = 0;
};

}  // namespace

void tune_on_device(const Plan& plan, DeviceRunner& runner, const TuneOptions& options,
                    const TableLookup& table, std::size_t later_cases) {
  const std::vector<ProbeGroup> groups = probe_groups_of(plan);
  runner.use_probe_groups(groups);
  PlannedCases cases;
  for (const ProbeGroup& group : groups) {
    std::ranges::copy_if(group, std::back_inserter(cases), [&](const PlannedCase* planned) {
      return count_variants(*planned, runner.device().backend) > 0;
    });
  }
  if (cases.empty()) return;
  std::optional<Clock::time_point> end;
  if (options.end)
    end = seconds_from_now(seconds_until(*options.end) * static_cast<double>(cases.size()) /
                           static_cast<double>(cases.size() + later_cases));
  Tuner(runner, options, table, cases, end).run();
}

}  // namespace fuselab
