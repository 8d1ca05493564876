#include "harness/gate/wave.h"

#include <utility>

#include "harness/gate/case_check.h"

namespace fuselab {
namespace {

// A machine's speed wanders within seconds. Variants that take turns all meet the same changes, and
// their samples show how large those were.
constexpr int kTurns = 15;
constexpr int kTurnsOfSlowLaunches = 5;
constexpr std::int64_t kSlowNanoseconds = 100'000'000;
constexpr std::size_t kMostTakingTurns = 512;

}  // namespace

Wave::Wave(Stages& stages, const std::vector<ProbeGroup>& families) : stages_(stages) {
  for (const ProbeGroup& family : families) {
    std::vector<const Case*>& cases = family_cases_.emplace_back();
    for (const PlannedCase* planned : family) {
      cases.push_back(&planned->c);
      CaseJobs& owner = cases_.emplace_back(CaseJobs{planned, family_cases_.size() - 1});
      for (const Variant& variant : variants_on(*planned, stages.rig().device())) add_job(owner, variant);
      if (owner.jobs.empty()) cases_.pop_back();
    }
  }
}

void Wave::add_job(CaseJobs& owner, const Variant& variant) {
  Candidate& probed = probed_.try_emplace({owner.family, variant}, Candidate{variant}).first->second;
  stages_.skip_if_unfit(probed, owner.planned->c);
  Job& job = owner.jobs.emplace_back(Job{probed, &probed});
  if (owner.usual == nullptr && probed.assessment.passing()) owner.usual = &job;
  const Result* earlier = stages_.observer().earlier(owner.planned->id + "/" + variant_id(variant));
  if (earlier == nullptr) return;
  job.assessment = assessment_of(*earlier);
  job.alone = earlier->built_alone;
  job.checked = true;
  job.timing = earlier->timing;
}

Wave::Work Wave::select(const std::function<bool(const Job&)>& wanted) {
  Work work;
  for (CaseJobs& owner : cases_) {
    Candidates jobs;
    for (Job& job : owner.jobs) {
      if (wanted(job)) jobs.push_back(&job);
    }
    if (!jobs.empty()) work.push_back({&owner, std::move(jobs)});
  }
  return work;
}

bool Wave::awaits_timing(const Job& job) const {
  return stages_.rig().options().timed && job.assessment.passing() && !job.timing &&
         job.assessment.timing_refused.empty();
}

void Wave::record(const CaseJobs& owner, const Candidates& jobs) const {
  const Case& c = owner.planned->c;
  ShapeConditions conditions(c);
  for (Candidate* candidate : jobs) {
    const Job& job = job_of(candidate);
    Evaluation evaluation{c, job.variant, job.assessment, job.timing};
    if (&job == owner.usual && owner.planned->starts_with_default) evaluation.notes["default"] = true;
    if (!owner.planned->table_choice.empty())
      evaluation.notes["table"] = Json::parse(owner.planned->table_choice);
    if (job.timing) evaluation.notes["valid_for"] = conditions.of(job.variant);
    stages_.observer().record(evaluation);
  }
}

void Wave::check(const Work& work, double weight) {
  std::map<std::pair<std::size_t, const Manifest*>, Candidates> groups;
  std::vector<CaseTask> cases;
  for (const Selection& selection : work) {
    cases.push_back({&selection.owner->planned->c, selection.jobs});
    for (Candidate* job : selection.jobs) {
      Candidate* probed = job_of(job).probed;
      if (!probed->assessment.passing() || !probes_done_.insert(probed).second) continue;
      probed->assessment.probes = 0;
      groups[{selection.owner->family, probed->variant.kernel}].push_back(probed);
    }
  }
  std::vector<ProbeTask> probes;
  probes.reserve(groups.size());
  for (const auto& [key, candidates] : groups) probes.push_back({family_cases_[key.first], candidates});
  stages_.build(probes, cases, weight * 0.35);
  stages_.probe(probes, weight * 0.35);
  stages_.check(cases, weight * 0.3, [&](Evaluator& evaluator, const CaseTask& part, std::size_t task) {
    for (Candidate* job : part.candidates) *job = *job_of(job).probed;
    check_case(evaluator, *part.c, part.candidates);
    for (Candidate* job : part.candidates) job_of(job).checked = true;
    record(*work[task].owner, part.candidates);
  });
}

void Wave::take_turns(Evaluator& evaluator, std::span<const Selection> some) {
  std::vector<std::tuple<const CaseJobs*, Job*, std::shared_ptr<const TestVector>>> entrants;
  for (const Selection& selection : some) {
    stages_.for_each_timed_vector(selection.owner->planned->c, selection.jobs,
                                  [&](const InputGroup& group, const auto& test) {
                                    for (Candidate* job : group.candidates)
                                      entrants.emplace_back(selection.owner, &job_of(job), test);
                                  });
  }
  for (int turn = 0; turn < (stages_.record().emulated ? 1 : kTurns); ++turn) {
    for (const auto& [owner, job, test] : entrants) {
      if (turn == 0 ||
          (job->timing && (turn < kTurnsOfSlowLaunches || job->timing->median < kSlowNanoseconds)))
        stages_.add_turn(
            evaluator, *job, *test, [turn](const auto& launch) { return sample_turn(launch, turn == 0); },
            job->timing);
    }
  }
  for (auto begin = entrants.begin(); begin != entrants.end();) {
    const CaseJobs* owner = std::get<0>(*begin);
    Candidates jobs;
    for (; begin != entrants.end() && std::get<0>(*begin) == owner; ++begin)
      jobs.push_back(std::get<1>(*begin));
    record(*owner, jobs);
  }
}

void Wave::time(const Work& work, double weight) {
  std::vector<Work> groups;
  std::size_t jobs = kMostTakingTurns;
  std::int64_t bytes = 0;
  for (const Selection& selection : work) {
    const std::int64_t own_bytes = ResolvedCase(selection.owner->planned->c).bytes();
    bytes += own_bytes;
    // Counts gain nothing from turns, and each case can have a lane.
    if (bytes > kMostBytesPutAside || stages_.record().emulated) jobs = kMostTakingTurns;
    for (Candidate* job : selection.jobs) {
      if (jobs++ == kMostTakingTurns) {
        groups.emplace_back();
        jobs = 1;
        bytes = own_bytes;
      }
      if (groups.back().empty() || groups.back().back().owner != selection.owner)
        groups.back().push_back({selection.owner, {}});
      groups.back().back().jobs.push_back(job);
    }
  }
  stages_.time(groups.size(), weight,
               [&](Evaluator& evaluator, std::size_t index) { take_turns(evaluator, groups[index]); });
}

void Wave::reopen_unconfirmed_winners() {
  for (CaseJobs& owner : cases_) {
    Job* winner = nullptr;
    for (Job& job : owner.jobs) {
      // A variant that has since failed its probes as built alone has failed for every case.
      if (is_failure(job.probed->assessment.status) && job.assessment.passing()) {
        job = {*job.probed, job.probed, true};
        record(owner, {&job});
      }
      if (job.timing && (winner == nullptr || job.timing->standing() < winner->timing->standing()))
        winner = &job;
    }
    if (winner == nullptr || winner->assessment.built_alone) continue;
    winner->probed->alone = true;
    if (!std::exchange(winner->probed->assessment.built_alone, true)) probes_done_.erase(winner->probed);
    *winner = {*winner->probed, winner->probed};
  }
}

void Wave::run() {
  double variants = 0;
  for (const CaseJobs& owner : cases_) variants += static_cast<double>(owner.jobs.size());
  const double timing_share = stages_.rig().options().timed ? 0.2 : 0;
  const auto is_unchecked = [](const Job& job) { return !job.checked; };
  // After the first round, each case's best variant goes through again as built alone.
  do {
    check(select(is_unchecked), variants * (1 - timing_share));
    time(select([&](const Job& job) { return awaits_timing(job); }),
         std::exchange(variants, 0) * timing_share);
    reopen_unconfirmed_winners();
  } while (!select(is_unchecked).empty());
  for (const CaseJobs& owner : cases_) stages_.observer().case_done(owner.planned->id);
}

}  // namespace fuselab
