#include "harness/gate/advice.h"

#include "harness/gate/case_check.h"
#include "harness/gate/contract.h"
#include "harness/gate/gate.h"
#include "harness/gate/long_rows.h"
#include "harness/spec/plan.h"

namespace fuselab {
namespace {

bool passes_trial(Evaluator& evaluator, const Candidate& failed, const std::vector<const Case*>& cases,
                  const Trial& trial) {
  Candidate candidate{.variant = failed.variant, .alone = failed.alone, .trial = &trial};
  const ProbeTask task{cases, {&candidate}};
  run_probes(evaluator, task);
  run_long_rows(evaluator, task);
  if (evaluator.pool().options().exhaustive) run_value_sweeps(evaluator, task);
  for (const Case* c : cases) {
    if (candidate.assessment.passing() && claims(candidate.variant, *c))
      check_case(evaluator, *c, task.candidates);
  }
  return candidate.assessment.passing();
}

}  // namespace

std::string passing_allowance(Evaluator& evaluator, const Candidate& failed,
                              const std::vector<const Case*>& cases) {
  if (failed.fails_by_size) return "";
  const Allowances& stated = failed.variant.kernel->allowances;
  const Case& c = *cases.front();
  const auto passes = [&](const std::function<void(Allowances&)>& change, ContractFit* fit = nullptr) {
    Trial trial{stated, fit};
    change(trial.allowances);
    return (fit != nullptr || trial.allowances != stated) && passes_trial(evaluator, failed, cases, trial);
  };
  const auto with_accuracy = [](std::optional<Accuracy> contract, bool relaxed) {
    return [=](Allowances& allowances) {
      allowances.accuracy = contract;
      allowances.relaxed = relaxed;
    };
  };
  const auto half_arithmetic = [](Allowances& allowances) { allowances.half_arithmetic = true; };
  const auto half_sums = [](Allowances& allowances) { allowances.half_sums = true; };
  // Under a contract, the arithmetic has no effect on the bound.
  const bool may_be_half = c.dtype == DType::f16 && !stated.accuracy;
  const bool may_sum_in_half =
      is_float(c.dtype) && !stated.accuracy &&
      std::ranges::any_of(cases, [](const Case* one) { return one->op->longest_sum(*one) > 1; });

  if (failed.is_imprecise && may_be_half && passes(half_arithmetic)) return R"("arithmetic": "half")";
  // A sum that has stopped growing is far off.
  if (may_be_half && may_sum_in_half && passes(half_sums)) return R"("accumulate": "half")";
  if (!failed.is_imprecise) return "";
  if (may_be_half && may_sum_in_half && !stated.half_arithmetic && !stated.half_sums &&
      passes([](Allowances& allowances) { allowances.half_arithmetic = allowances.half_sums = true; }))
    return R"("arithmetic": "half", "accumulate": "half")";
  if (ContractFit fit; passes(with_accuracy({}, false), &fit) && passes(with_accuracy(fit.contract(), false)))
    return R"("accuracy": )" + accuracy_text(fit.contract());
  if (stated.accuracy && passes(with_accuracy({}, false))) return R"("accuracy": "full")";
  if (passes(with_accuracy({}, true))) return R"("accuracy": "relaxed")";
  return !may_be_half && may_sum_in_half && passes(half_sums) ? R"("accumulate": "half")" : "";
}

void advise(const Candidate& failed, const std::string& allowance, Fault& fault) {
  if (allowance.empty()) return;
  if (!failed.is_imprecise) {
    fault.message =
        fault.message.substr(0, fault.message.find("\npattern: ")) + "\nthis is a fault of precision";
    fault.patterns.clear();
    fault.map.clear();
  }
  fault.message += "\nit would pass with " + allowance + " in its manifest";
}

}  // namespace fuselab
