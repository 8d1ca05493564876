#include "harness/engine/subjects.h"

#include "harness/plan/quantization_fit.h"

namespace fuselab {

void for_each_subject(const Case& c, const Candidates& candidates, Kinds kinds, bool vary,
                      const VisitSubject& visit) {
  std::vector<InputKind> order = input_kinds(c.dtype);
  if (kinds == Kinds::most_telling && is_float(c.dtype) && c.op->terms(c) > 1) {
    std::iter_swap(order.begin(), std::ranges::find(order, InputKind::small_integers));
  }
  std::set<const Candidate*> served;
  for (const InputKind kind : order) {
    QuantizationFit fit(c, kind, vary);
    std::deque<Subject> subjects;
    for (Candidate* candidate : candidates) {
      if (!candidate->assessment.passing() || (kinds != Kinds::all && served.contains(candidate))) continue;
      const Problem* problem = fit.for_variant(candidate->variant);
      if (problem == nullptr) continue;
      served.insert(candidate);
      const Allowances& allowances = candidate->variant.kernel->allowances;
      const auto shared = std::ranges::find_if(subjects, [&](const Subject& subject) {
        return &subject.problem == problem && subject.allowances == allowances;
      });
      (shared != subjects.end() ? *shared : subjects.emplace_back(Subject{*problem, kind, allowances, {}}))
          .candidates.push_back(candidate);
    }
    for (const Subject& subject : subjects) visit(subject);
  }
}

void for_each_subject(ProbeEntry& entry, const Candidates& candidates, Kinds kinds,
                      const VisitSubject& visit) {
  std::map<const Problem*, Candidates> by_problem;
  for (Candidate* candidate : candidates) {
    if (!candidate->assessment.passing() ||
        (!entry.only_for.empty() && !entry.only_for.contains(candidate->variant)))
      continue;
    if (const Problem* problem = entry.probe.for_variant(candidate->variant))
      by_problem[problem].push_back(candidate);
  }
  if (entry.breadth != Breadth::every_kind) kinds = Kinds::first;
  for (const auto& [problem, sharing] : by_problem) for_each_subject(problem->c, sharing, kinds, true, visit);
}

}  // namespace fuselab
