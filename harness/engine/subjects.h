#pragma once

#include "harness/check/probe_list.h"
#include "harness/engine/evaluator.h"

namespace fuselab {

using Candidates = std::vector<Candidate*>;

// A problem with complete quantization, and the candidates that can share one trial of it.
struct Subject {
  const Problem& problem;
  InputKind kind;
  const Allowances& allowances;
  Candidates candidates;
};

using VisitSubject = std::function<void(const Subject&)>;

enum class Kinds : std::uint8_t {
  all,
  // Only the first that a candidate's `requires` allow, which is nearly always the ordinary one.
  first,
  // As `first`, but small integers come first where the case has sums: their bound is zero.
  most_telling,
};

// Visits the case's subjects, kind by kind. Candidates that are no longer passing drop out. With
// `vary`, the quantization that the case states is replaced where possible.
void for_each_subject(const Case& c, const Candidates& candidates, Kinds kinds, bool vary,
                      const VisitSubject& visit);

// The same for a probe, which may turn out as a different case for each candidate.
void for_each_subject(ProbeEntry& entry, const Candidates& candidates, Kinds kinds,
                      const VisitSubject& visit);

}  // namespace fuselab
