#include "harness/tune/contest.h"

#include "harness/gate/case_check.h"

namespace fuselab {
namespace {

// A candidate is a clear loser once even its fastest sample is this much slower than the best median.
constexpr double kLosingRatio = 1.1;
constexpr double kHopelessRatio = 3;
constexpr std::size_t kSamplesOfLoser = 3;
constexpr std::size_t kSamplesOfRival = 7;
constexpr std::size_t kSamplesOfTurn = 3;
constexpr std::int64_t kLongLaunchNanoseconds = 5'000'000;

// Its check has just warmed it up, but perhaps in another process: the first sample only counts if it is
// fast.
Samples race(const std::function<std::int64_t()>& launch, std::int64_t best_median) {
  Samples samples{launch()};
  while (samples.size() < kSamplesOfRival) {
    samples.push_back(launch());
    const double behind = static_cast<double>(std::ranges::min(samples)) / static_cast<double>(best_median);
    if (behind > (samples.size() < kSamplesOfLoser ? kHopelessRatio : kLosingRatio)) break;
  }
  return samples;
}

Samples take_turn(const std::function<std::int64_t()>& launch) {
  Samples samples{launch()};
  while (samples.size() < kSamplesOfTurn && samples.front() < kLongLaunchNanoseconds)
    samples.push_back(launch());
  return samples;
}

Contestant& contestant_of(Candidate* candidate) { return static_cast<Contestant&>(*candidate); }

}  // namespace

Contest::Contest(Stages& stages, const PlannedCase& planned, std::vector<Variant> variants,
                 ProbeGroupState& family)
    : stages_(stages),
      planned_(planned),
      variants_(std::move(variants)),
      family_(family),
      conditions_(planned.c) {
  for (std::size_t position = 0; position < variants_.size(); ++position) {
    const Result* earlier = stages.observer().earlier(planned.id + "/" + variant_id(variants_[position]));
    if (earlier == nullptr) continue;
    Contestant& contestant = contestants_[position];
    contestant.variant = variants_[position];
    contestant.assessment = assessment_of(*earlier);
    contestant.timing = earlier->timing;
    if (earlier->timing) best_median_ = std::min(best_median_, earlier->timing->median);
  }
}

Contestants Contest::ranking() {
  Contestants ranked;
  for (auto& [position, contestant] : contestants_) {
    if (contestant.in_the_running()) ranked.push_back(&contestant);
  }
  std::ranges::stable_sort(ranked, {}, [](const Contestant* one) { return one->timing.value().standing(); });
  return ranked;
}

void Contest::record(const Contestant& contestant, const Json& notes) {
  const std::scoped_lock lock(mutex_);
  Evaluation evaluation{planned_.c, contestant.variant, contestant.assessment, contestant.timing, notes};
  if (contestant.variant == variants_.front()) evaluation.notes["default"] = true;
  if (contestant.gated) evaluation.notes["valid_for"] = conditions_.of(contestant.variant);
  stages_.observer().record(evaluation);
}

void Contest::find_timed_vectors(const Contestants& some) {
  Candidates lacking;
  std::ranges::copy_if(some, std::back_inserter(lacking),
                       [](const Contestant* one) { return !one->timed_on; });
  stages_.for_each_timed_vector(planned_.c, lacking, [](const InputGroup& group, const auto& test) {
    for (Candidate* candidate : group.candidates) contestant_of(candidate).timed_on = test;
  });
}

void Contest::screen(const std::vector<std::size_t>& positions) {
  Contestants batch;
  for (const std::size_t position : positions) {
    Contestant& contestant = *batch.emplace_back(&contestants_[position]);
    contestant.variant = variants_[position];
    stages_.skip_if_unfit(contestant, planned_.c);
  }
  const std::vector<CaseTask> task{{&planned_.c, {batch.begin(), batch.end()}}};
  stages_.build({}, task, 0);
  stages_.check(
      task, 0,
      [&](Evaluator& evaluator, const CaseTask& part, std::size_t /*task*/) {
        for_each_input_group(planned_.c, part.candidates, Kinds::first, false, [&](const InputGroup& group) {
          const std::shared_ptr<const TestVector> test = evaluator.rig().test_vectors().get(
              group.resolved, {group.kind, group.allowances, evaluator.rig().options().seed});
          for (Candidate* candidate : group.candidates) check_once(evaluator, *candidate, *test);
          const std::scoped_lock lock(mutex_);
          screened_on_.insert(test);
        });
        for (Candidate* candidate : part.candidates) {
          if (!candidate->assessment.passing()) record(contestant_of(candidate));
        }
      },
      Code::any_local_size);
  std::erase_if(batch, [](const Contestant* one) { return !one->assessment.passing(); });
  find_timed_vectors(batch);
  stages_.time(
      batch.size(), 0,
      [&](Evaluator& evaluator, std::size_t index) {
        Contestant& contestant = *batch[index];
        stages_.add_turn(
            evaluator, contestant, *contestant.timed_on,
            [&](const auto& launch) { return race(launch, best_median_); }, contestant.timing);
        record(contestant);
        if (contestant.timing && !is_counted())
          best_median_ = std::min(best_median_, contestant.timing->median);
      },
      Code::any_local_size);
}

void Contest::gate(const Contestants& some) {
  std::map<const Manifest*, Candidates> unprobed;
  for (Contestant* contestant : some) {
    contestant->alone = true;
    const auto [probed, is_new] =
        family_.probed.try_emplace(contestant->variant, Candidate{contestant->variant, true});
    if (is_new) unprobed[contestant->variant.kernel].push_back(&probed->second);
  }
  std::vector<ProbeTask> probes;
  probes.reserve(unprobed.size());
  for (const auto& [kernel, candidates] : unprobed) probes.push_back({family_.cases, candidates});
  const std::vector<CaseTask> task{{&planned_.c, {some.begin(), some.end()}}};
  stages_.build(probes, task, 0);
  stages_.probe(probes, 0);
  stages_.check(task, 0, [&](Evaluator& evaluator, const CaseTask& part, std::size_t /*task*/) {
    for (Candidate* candidate : part.candidates) *candidate = family_.probed.at(candidate->variant);
    check_case(evaluator, planned_.c, part.candidates);
    for (Candidate* candidate : part.candidates) {
      contestant_of(candidate).gated = candidate->assessment.passing();
      record(contestant_of(candidate));
    }
  });
}

void Contest::interleave(const Contestants& some, std::size_t rounds, Turns& turns) {
  find_timed_vectors(some);
  stages_.time(
      1, 0,
      [&](Evaluator& evaluator, std::size_t /*index*/) {
        for (std::size_t turn = 0; turn < rounds * some.size(); ++turn) {
          // Every other round goes backwards, so that a steady drift favours nobody.
          const std::size_t place = turn % some.size();
          Contestant& contestant = *some[turn / some.size() % 2 == 0 ? place : some.size() - 1 - place];
          if (!contestant.in_the_running()) continue;
          std::vector<double>& own = turns[&contestant];
          if (own.empty()) contestant.timing.reset();
          own.push_back(static_cast<double>(
              stages_.add_turn(evaluator, contestant, *contestant.timed_on, take_turn, contestant.timing)));
        }
      },
      some.front()->gated ? Code::exact : Code::any_local_size);
  for (const Contestant* contestant : some) record(*contestant);
}

}  // namespace fuselab
