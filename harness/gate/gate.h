#pragma once

#include "harness/gate/input_groups.h"

// The checks that a variant must pass. Each leaves its findings in the candidates' assessments, and
// passes over candidates that have already failed.
namespace fuselab {

// The cases of one probe group, and candidates of one kernel.
struct ProbeTask {
  std::vector<const Case*> cases;
  Candidates candidates;

  const Manifest& kernel() const { return *candidates.front()->variant.kernel; }
  // They are listed when first needed. One thread at a time may use them.
  std::vector<ProbeEntry>& probes() const;
  // Gives back their memory.
  void forget_probes() const { listed.reset(); }

  mutable std::optional<std::vector<ProbeEntry>> listed{};
};

// Every build that the probes or the case will need, so that they can be made together.
void collect_builds(const ProbeTask& task, std::set<BuildSpec>& builds);
void collect_builds(const Case& c, const Candidates& candidates, std::set<BuildSpec>& builds);

void run_probes(Evaluator& evaluator, const ProbeTask& task);

void run_value_sweeps(Evaluator& evaluator, const ProbeTask& task);
void run_huge_tensor(Evaluator& evaluator, const ProbeTask& task);

// Evaluates the test vector, and explains and records a failure. True if the variant ran.
bool judge(Evaluator& evaluator, Candidate& candidate, const TestVector& test, const CheckOptions& options,
           Outcome* outcome_out = nullptr);

std::shared_ptr<const TestVector> test_vector_for(const InputGroup& group, std::uint64_t seed,
                                                  bool inputs_only = false);

// Two launches show an integer that is right only by luck, and a result that varies.
CheckOptions check_options_for(const InputGroup& group, bool is_first_kind);

}  // namespace fuselab
