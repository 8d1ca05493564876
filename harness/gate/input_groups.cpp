#include "harness/gate/input_groups.h"

#include "harness/spec/quantization_fit.h"

namespace fuselab {

void for_each_input_group(const Case& c, const Candidates& candidates, Kinds kinds, bool vary,
                          const VisitInputGroup& visit) {
  std::vector<InputKind> order = input_kinds(c);
  if (kinds == Kinds::most_telling && is_float(c.dtype) && c.op->terms(c) > 1 && !c.op->info().is_formula()) {
    std::iter_swap(order.begin(), std::ranges::find(order, InputKind::small_integers));
  }
  std::set<const Candidate*> served;
  for (const InputKind kind : order) {
    // One probe in three is enough for these.
    if (vary && is_rare(kind) && hash_number(case_id(c), 0) % 3 != 0) continue;
    QuantizationFit fit(c, kind, vary);
    std::deque<InputGroup> groups;
    for (Candidate* candidate : candidates) {
      if (!candidate->assessment.passing() || (kinds != Kinds::all && served.contains(candidate))) continue;
      const ResolvedCase* resolved = fit.for_variant(candidate->variant);
      if (resolved == nullptr) continue;
      served.insert(candidate);
      const Allowances& allowances = candidate->allowances();
      const auto shared = std::ranges::find_if(groups, [&](const InputGroup& group) {
        return &group.resolved == resolved && group.allowances == allowances;
      });
      (shared != groups.end() ? *shared : groups.emplace_back(InputGroup{*resolved, kind, allowances, {}}))
          .candidates.push_back(candidate);
    }
    for (const InputGroup& group : groups) visit(group);
  }
}

void for_each_input_group(ProbeEntry& entry, const Candidates& candidates, Kinds kinds,
                          const VisitInputGroup& visit) {
  std::map<const ResolvedCase*, Candidates> by_problem;
  for (Candidate* candidate : candidates) {
    if (!candidate->assessment.passing() ||
        (!entry.only_for.empty() && !entry.only_for.contains(candidate->variant)))
      continue;
    if (const ResolvedCase* resolved = entry.probe.for_variant(candidate->variant))
      by_problem[resolved].push_back(candidate);
  }
  for (const auto& [resolved, sharing] : by_problem) {
    const Kinds one = resolved->c.op->terms(resolved->c) > kShortSum ? Kinds::most_telling : Kinds::first;
    for_each_input_group(resolved->c, sharing, entry.coverage == InputCoverage::every_kind ? kinds : one,
                         true, visit);
  }
}

}  // namespace fuselab
