#include "harness/gate/gate.h"

#include "harness/gate/activation_constants.h"
#include "harness/gate/check_queue.h"
#include "harness/gate/contract.h"
#include "harness/gate/diagnosis.h"
#include "harness/gate/exhaustive.h"
#include "harness/gate/large_probes.h"

namespace fuselab {
namespace {

constexpr std::int32_t kHugeTimeoutFactor = 30;

void add_builds(const InputGroup& group, std::set<BuildSpec>& builds) {
  for (const Candidate* candidate : group.candidates)
    builds.emplace(Binding(candidate->variant, group.resolved), candidate->alone);
}

// The first of the probe group's cases that the candidate's kernel claims.
const Case& claimed_case(const ProbeTask& task) {
  const auto found = std::ranges::find_if(
      task.cases, [&](const Case* c) { return !unsupported_field(task.kernel(), ResolvedCase(*c)); });
  return found != task.cases.end() ? **found : *task.cases.front();
}

std::string try_huge_tensor(Evaluator& evaluator, Candidate& candidate, const Case& c) {
  const std::optional<HugeCase> huge = huge_case(c, candidate.variant);
  if (!huge) return "left out: the manifest does not claim it";
  if (!has_room(evaluator.pool().device(), static_cast<double>(huge->whole.bytes())))
    return "left out: there is not enough memory";
  TestVector test = make_test_vector(huge->period, {InputKind::ordinary, candidate.variant.kernel->allowances,
                                                    evaluator.pool().options().seed});
  test.resolved = huge->whole;
  test.kind.reset();
  test.label = "a tensor of over 2 GiB";
  Outcome outcome;
  if (judge(evaluator, candidate, test, {.timeout_factor = kHugeTimeoutFactor}, &outcome))
    return candidate.assessment.passing() ? "passed" : "failed";
  return (outcome.too_large ? "refused: " : "left out: ") + outcome.message;
}

// A trial's failure needs neither a confirmation nor a diagnosis.
Outcome try_out(Evaluator& evaluator, Candidate& candidate, const TestVector& test, CheckOptions options) {
  ContractFit* const fit = candidate.trial->fit;
  options.return_outputs = fit != nullptr;
  Outcome outcome = evaluator.evaluate(candidate, test, options);
  if (fit != nullptr && (outcome.status == Status::pass || outcome.kind == FaultKind::mismatch))
    outcome.status = fit->add(test, outcome.verdict.outputs) ? Status::pass : Status::fail;
  return outcome;
}

// Probes with other A and B come last, so a variant that fails one has passed with the case's own.
void advise_on_constants(Evaluator& evaluator, Candidate& candidate, const Case& failed,
                         const Activation& stated) {
  if (candidate.assessment.passing() || candidate.trial != nullptr || failed.activation == stated) return;
  Case c = probe_form(failed);
  c.quantization.clear();
  c.activation = stated;
  const auto passes = [&](const Activation& activation) {
    const Trial trial{candidate.allowances()};
    Candidate tried{.variant = candidate.variant, .alone = candidate.alone, .trial = &trial};
    Case other = c;
    other.activation = activation;
    for_each_input_group(other, {&tried}, Kinds::all, true, [&](const InputGroup& group) {
      judge(evaluator, tried, *test_vector_for(group, evaluator.pool().options().seed), {});
    });
    return tried.assessment.passing();
  };
  // The fault may lie in a form that only this probe has.
  if (!passes(stated)) return;
  candidate.assessment.fault->message += fmt::format(
      "\nit is right for {}, but its manifest claims {} too\nif that is not meant to work, add: "
      "\"requires\": [\"{}\"]",
      activation_text(stated), activation_text(failed.activation),
      true_requirement(*candidate.variant.kernel, c, failed.activation, passes));
}

}  // namespace

std::vector<ProbeEntry>& ProbeTask::probes() const {
  if (listed) return *listed;
  std::vector<Variant> variants;
  variants.reserve(candidates.size());
  for (const Candidate* candidate : candidates) variants.push_back(candidate->variant);
  if (candidates.front()->trial == nullptr) return listed.emplace(list_probes(kernel(), cases, variants));
  Manifest tried = kernel();
  tried.allowances = candidates.front()->allowances();
  return listed.emplace(list_probes(tried, cases, variants));
}

void collect_builds(const ProbeTask& task, std::set<BuildSpec>& builds) {
  // A lone variant's builds for other A and B come later, so that its own is not part of a batch.
  const bool has_constants = traits(task.cases.front()->activation.type).a != Constant::unused;
  if (!macros_vary_with_probes(task.kernel()) && !(has_constants && task.candidates.size() > 1)) return;
  for (ProbeEntry& entry : task.probes()) {
    for_each_input_group(entry, task.candidates, Kinds::all,
                         [&](const InputGroup& group) { add_builds(group, builds); });
  }
}

void collect_builds(const Case& c, const Candidates& candidates, std::set<BuildSpec>& builds) {
  for_each_input_group(c, candidates, Kinds::all, false,
                       [&](const InputGroup& group) { add_builds(group, builds); });
}

bool judge(Evaluator& evaluator, Candidate& candidate, const TestVector& test, const CheckOptions& options,
           Outcome* outcome_out) {
  const bool is_trial = candidate.trial != nullptr;
  Outcome outcome =
      is_trial ? try_out(evaluator, candidate, test, options) : evaluator.confirm(candidate, test, options);
  // A tensor too large for the kernel's own arguments is refused, which is no fault.
  const bool ran = outcome.status != Status::skipped && !(outcome.too_large && options.timeout_factor > 1);
  if (ran && is_failure(outcome.status)) {
    candidate.assessment.error.merge(outcome.verdict.error);
    candidate.assessment.stop(outcome.status,
                              is_trial ? Fault{} : diagnose(evaluator, candidate, test, options, outcome));
    // Not every stray write lands in a guard, and the next kernel must not pay for one.
    if (outcome.kind == FaultKind::out_of_bounds) evaluator.retire_worker();
  }
  if (outcome_out != nullptr) *outcome_out = std::move(outcome);
  return ran;
}

std::shared_ptr<const TestVector> test_vector_for(const InputGroup& group, std::uint64_t seed,
                                                  bool inputs_only) {
  return std::make_shared<const TestVector>(make_test_vector(
      group.resolved,
      {.kind = group.kind, .allowances = group.allowances, .seed = seed, .inputs_only = inputs_only}));
}

CheckOptions check_options_for(const InputGroup& group, bool is_first_kind) {
  return {.launches = is_first_kind || !is_float(group.resolved.c.dtype) ? 2 : 1,
          .guard_pages = is_first_kind};
}

void run_probes(Evaluator& evaluator, const ProbeTask& task) {
  // For each candidate: the probes that it was launched on, those that it was not, and why not the first.
  struct Tally {
    std::set<const ProbeEntry*> launched;
    std::set<const ProbeEntry*> refused;
    std::string reason;
  };
  std::map<Candidate*, Tally> tallies;
  CheckQueue queue(evaluator);
  for (ProbeEntry& entry : task.probes()) {
    const auto step = [&, probe = &entry](Candidate& candidate, const TestVector& test,
                                          const CheckOptions& options) {
      Tally& tally = tallies[&candidate];
      if (Outcome outcome; judge(evaluator, candidate, test, options, &outcome)) {
        candidate.assessment.probes += tally.launched.insert(probe).second ? 1 : 0;
        advise_on_constants(evaluator, candidate, test.resolved.c, task.cases.front()->activation);
      } else if (tally.refused.insert(probe).second && tally.reason.empty()) {
        tally.reason = outcome.message;
      }
    };
    std::set<const Candidate*> queued;
    for_each_input_group(entry, task.candidates, Kinds::all, [&](const InputGroup& group) {
      const std::shared_ptr<const TestVector> test = test_vector_for(group, evaluator.pool().options().seed);
      for (Candidate* candidate : group.candidates) {
        CheckOptions options = check_options_for(group, queued.insert(candidate).second);
        if (entry.coverage != InputCoverage::every_kind) options.launches = 1;
        options.guard_pages &= entry.coverage != InputCoverage::large;
        queue.add(*candidate, test, options, step);
      }
    });
  }
  queue.finish();
  for (const auto& [candidate, tally] : tallies) {
    if (tally.refused.empty()) continue;
    candidate->assessment.leave_out(
        "some_probes",
        fmt::format("they cannot be launched\n{} of {}, the first because {}", tally.refused.size(),
                    tally.refused.size() + tally.launched.size(), tally.reason));
  }
}

void run_value_sweeps(Evaluator& evaluator, const ProbeTask& task) {
  const Case& c = claimed_case(task);
  for (Candidate* candidate : task.candidates)
    candidate->assessment.leave_out("value_sweep", "there is none for this operator, type and range");
  for (const ValueSweep& sweep : value_sweeps(c, task.kernel())) {
    ProbeEntry entry{sweep.probe(c), {}};
    // Only the quantization differs from kind to kind.
    for_each_input_group(entry, task.candidates, is_quantized(c.dtype) ? Kinds::all : Kinds::first,
                         [&](const InputGroup& group) {
                           const TestVector test =
                               sweep.test(group.resolved,
                                          {group.kind, group.allowances, evaluator.pool().options().seed});
                           for (Candidate* candidate : group.candidates) {
                             if (judge(evaluator, *candidate, test, check_options_for(group, false))) {
                               candidate->assessment.extras["value_sweep"] =
                                   candidate->assessment.passing() ? "passed" : "failed";
                             }
                           }
                         });
  }
}

void run_huge_tensor(Evaluator& evaluator, const ProbeTask& task) {
  for (Candidate* candidate : task.candidates) {
    if (candidate->assessment.passing())
      candidate->assessment.extras["over_2_gib"] = try_huge_tensor(evaluator, *candidate, claimed_case(task));
  }
}

}  // namespace fuselab
