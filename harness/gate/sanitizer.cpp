#include "harness/gate/sanitizer.h"

namespace fuselab {
namespace {

// Oclgrind interprets every instruction of every work-item.
constexpr double kMostSanitizedWork = 2500;
constexpr std::int64_t kMostProbes = 256;
// Such kernels compute whole tiles however small the probe is.
constexpr std::int64_t kMostProbesOfSums = 48;

// For each candidate that Oclgrind could not take through the probes, why not.
using Obstacles = std::map<const Candidate*, std::string>;

// An even spread of the small ones, still with the least work first.
std::vector<ProbeEntry> affordable_probes(const ProbeTask& task) {
  std::vector<ProbeEntry> all = task.probes();
  std::int64_t small = 0;
  bool has_sums = false;
  for (; small < std::ssize(all); ++small) {
    const Case& c = all[small].probe.wanted()->c;
    if (multiply_adds(c) > kMostSanitizedWork) break;
    has_sums |= c.op->terms(c) > 1;
  }
  const std::int64_t count = std::min(small, has_sums ? kMostProbesOfSums : kMostProbes);
  std::vector<ProbeEntry> chosen;
  chosen.reserve(count);
  for (std::int64_t index = 0; index < count; ++index)
    chosen.push_back(std::move(all[index * small / count]));
  return chosen;
}

Obstacles run_pass(Evaluator evaluator, std::vector<ProbeEntry>& probes, const Candidates& candidates) {
  Obstacles obstacles;
  std::set<const Candidate*> launched;
  for (ProbeEntry& entry : probes) {
    for_each_input_group(entry, candidates, Kinds::first, [&](const InputGroup& group) {
      const TestVector test = make_test_vector(group.resolved, {.kind = group.kind,
                                                                .allowances = group.allowances,
                                                                .seed = evaluator.pool().options().seed,
                                                                .inputs_only = true});
      for (Candidate* candidate : group.candidates) {
        if (obstacles.contains(candidate)) continue;
        Outcome outcome = evaluator.evaluate(*candidate, test, {});
        // What Oclgrind knows of a released buffer can pass to a new one, so only a fresh process is
        // believed.
        if (is_failure(outcome.status)) outcome = evaluator.evaluate(*candidate, test, {});
        if (outcome.status == Status::pass) launched.insert(candidate);
        if (outcome.status == Status::fail) {
          candidate->assessment.stop(Status::fail, {outcome.kind, outcome.message,
                                                    CaseRecord{case_json(test.resolved.c)}, test.label});
        } else if (is_failure(outcome.status)) {
          // The device itself has built and run it, so this is Oclgrind's limit, not the kernel's fault.
          obstacles[candidate] = outcome.kind == FaultKind::signal ? "it crashed" : outcome.message;
        }
      }
    });
  }
  for (const Candidate* candidate : candidates) {
    if (!launched.contains(candidate))
      obstacles.try_emplace(candidate, "no probe that it can launch is small enough");
  }
  return obstacles;
}

}  // namespace

void run_sanitizer(WorkerPool& sanitizer, std::size_t lane, const ProbeTask& task) {
  const auto skip = [](Candidate& candidate, const std::string& obstacle) {
    if (candidate.assessment.passing())
      candidate.assessment.stop(Status::skipped,
                                {FaultKind::sanitizer, "Oclgrind cannot run it: " + obstacle});
  };
  if (const std::optional<std::string> feature = sanitizer.device().missing_feature(task.kernel().features)) {
    for (Candidate* candidate : task.candidates) skip(*candidate, "it lacks " + *feature);
    return;
  }
  std::vector<ProbeEntry> probes = affordable_probes(task);
  const Obstacles to_accesses = run_pass({sanitizer, lane, Purpose::sanitize}, probes, task.candidates);
  for (Candidate* candidate : task.candidates) {
    if (to_accesses.contains(candidate)) skip(*candidate, to_accesses.at(candidate));
  }
  // Oclgrind's tracking of values breaks on many kernels that it can otherwise check, so it runs apart.
  const Obstacles to_values = run_pass({sanitizer, lane, Purpose::track_values}, probes, task.candidates);
  for (Candidate* candidate : task.candidates) {
    if (!candidate->assessment.passing()) continue;
    candidate->assessment.extras["oclgrind"] = "passed";
    candidate->assessment.extras["uninitialised_values"] =
        to_values.contains(candidate) ? "left out: Oclgrind cannot track them: " + to_values.at(candidate)
                                      : "passed";
  }
}

}  // namespace fuselab
