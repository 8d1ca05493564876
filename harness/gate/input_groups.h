#pragma once

#include "harness/gate/evaluator.h"
#include "harness/gate/probe_list.h"

namespace fuselab {

using Candidates = std::vector<Candidate*>;

// A case with complete quantization, and the candidates that can share one test vector of it.
struct InputGroup {
  const ResolvedCase& resolved;
  InputKind kind;
  const Allowances& allowances;
  Candidates candidates;
};

using VisitInputGroup = std::function<void(const InputGroup&)>;

enum class Kinds : std::uint8_t {
  all,
  // Only the first that a candidate's `requires` allow, which is nearly always the ordinary one.
  first,
  // As `first`, but small integers come first where the case has sums: their bound is zero.
  most_telling,
};

// Visits the case's input groups, kind by kind. Candidates that are no longer passing drop out. With
// `vary`, the quantization that the case states is replaced where possible.
void for_each_input_group(const Case& c, const Candidates& candidates, Kinds kinds, bool vary,
                          const VisitInputGroup& visit);

// The same for a probe, which may turn out as a different case for each candidate.
void for_each_input_group(ProbeEntry& entry, const Candidates& candidates, Kinds kinds,
                          const VisitInputGroup& visit);

}  // namespace fuselab
