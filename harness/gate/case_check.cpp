#include "harness/gate/case_check.h"

#include <fmt/format.h>

#include "harness/gate/dump.h"
#include "harness/gate/gate.h"

namespace fuselab {
namespace {

constexpr double kMostWorkForAllKinds = 1e7;
constexpr double kMostEmulatedWork = 4e6;
constexpr int kMostDraws = 8;
// A race between threads may need several launches to show.
constexpr std::int32_t kThreadedLaunches = 6;

// Halves the outer extents before the inner ones, which decide the length of sums and the tails.
Case shrunk_for_emulation(const Case& c, const Variant& variant) {
  Case smaller = c;
  for (const bool inner : {false, true}) {
    std::set<std::size_t> fixed;
    while (multiply_adds(smaller) > kMostEmulatedWork) {
      const std::vector<Axis> axes = c.op->axes(smaller);
      std::optional<std::size_t> largest;
      for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        const bool may_shrink = !fixed.contains(axis) && axes[axis].value > axes[axis].vector_and_tail &&
                                (inner || axes[axis].sweep <= 32);
        if (may_shrink && (!largest || axes[axis].value > axes[*largest].value)) largest = axis;
      }
      if (!largest) break;
      Shape extents = axis_values(axes, &Axis::value);
      extents[*largest] = ceil_div(extents[*largest], 2);
      const std::optional<Case> next = resized(smaller, extents);
      if (next && !unsupported_field(*variant.kernel, ResolvedCase(*next)) &&
          Binding(variant, ResolvedCase(*next)).broken_requirement(true) == nullptr) {
        smaller = *next;
      } else {
        fixed.insert(*largest);
      }
    }
  }
  return smaller;
}

class CaseCheck {
 public:
  CaseCheck(Evaluator& evaluator, const Case& stated)
      : evaluator_(evaluator), options_(evaluator.rig().options()), stated_(stated) {}

  // `c` is the stated case, or the smaller one that stands in for it.
  void run(const Case& c, const Candidates& candidates) {
    if (!options_.dump.empty()) dump(c, candidates);
    if (!c.inputs.empty())
      for_each_input_group(c, candidates, Kinds::first, false,
                           [&](const InputGroup& group) { check_files(group); });
    const bool one_kind = multiply_adds(stated_) > kMostWorkForAllKinds;
    Candidates open = candidates;
    for (int draw = 0; draw < kMostDraws && !open.empty(); ++draw) {
      for_each_input_group(c, open,
                           !one_kind   ? Kinds::all
                           : draw == 0 ? Kinds::most_telling
                                       : Kinds::first,
                           false, [&](const InputGroup& group) {
                             check(group, *evaluator_.rig().test_vectors().get(
                                              group.resolved, {group.kind, group.allowances,
                                                               options_.seed + draw * 0x9e3779b9ULL}));
                           });
      std::erase_if(open, [&](const Candidate* candidate) {
        return !candidate->assessment.passing() || !emptiness(*candidate);
      });
    }
    for (Candidate* candidate : open) {
      if (const auto obstacle = obstacles_.find(candidate);
          candidate->assessment.input_sets == 0 && obstacle != obstacles_.end()) {
        mark_skipped(*candidate, obstacle->second.kind, obstacle->second.message);
      } else {
        mark_skipped(*candidate, "unchecked",
                     fmt::format("a pass would mean nothing: after {} draws, {}", kMostDraws,
                                 emptiness(*candidate).value_or("")));
      }
    }
  }

 private:
  std::optional<std::string> emptiness(const Candidate& candidate) {
    return evidence_[&candidate].emptiness();
  }

  void check(const InputGroup& group, const TestVector& test) {
    const Evidence found(test);
    for (Candidate* candidate : group.candidates) {
      if (!candidate->assessment.passing() ||
          (obstacles_.contains(candidate) && candidate->assessment.input_sets == 0))
        continue;
      CheckOptions options = check_options_for(group, candidate->assessment.input_sets == 0);
      if (options.guard_pages &&
          Binding(candidate->variant, group.resolved).evaluate(candidate->variant.kernel->call.threads) > 1) {
        options.launches = kThreadedLaunches;
      }
      Outcome outcome;
      if (!judge(evaluator_, *candidate, test, options, &outcome)) {
        obstacles_[candidate] = outcome;
        continue;
      }
      ++candidate->assessment.input_sets;
      candidate->assessment.error.merge(outcome.verdict.error);
      evidence_[candidate].merge(found);
    }
  }

  TestVector first_test_vector(const InputGroup& group) const {
    return make_test_vector(group.resolved,
                            {group.kind, group.allowances, options_.seed, !group.resolved.c.inputs.empty()});
  }

  void check_files(const InputGroup& group) {
    const TestVector test = first_test_vector(group);
    const std::optional<Range>& range = group.allowances.range;
    for (const auto& [name, file] : group.resolved.c.inputs) {
      const Tensor& values = test.tensors.inputs[group.resolved.c.op->tensor_index(name)];
      if (!range || !is_float(values.dtype) ||
          std::ranges::all_of(values.values(), [&](double value) { return range->holds(value); }))
        continue;
      for (Candidate* candidate : group.candidates)
        mark_skipped(*candidate, "range", file.path + " has values outside the kernel's range");
    }
    check(group, test);
  }

  // On copies, since a dump is wanted most of a variant that has failed.
  void dump(const Case& c, const Candidates& candidates) {
    std::deque<Candidate> copies;
    Candidates launchable;
    for (const Candidate* candidate : candidates) {
      const Status status = candidate->assessment.status;
      if (status == Status::pass || status == Status::fail)
        launchable.push_back(&copies.emplace_back(Candidate{candidate->variant, candidate->alone}));
    }
    for_each_input_group(c, launchable, Kinds::first, false, [&](const InputGroup& group) {
      const TestVector test = first_test_vector(group);
      for (Candidate* candidate : group.candidates) {
        const Outcome outcome = evaluator_.evaluate(*candidate, test, {.return_outputs = true});
        dump_test_vector(options_.dump, evaluator_.rig().device().id, result_id(stated_, candidate->variant),
                         test, outcome.verdict.outputs);
      }
    });
  }

  Evaluator& evaluator_;
  const EngineOptions& options_;
  const Case& stated_;
  std::map<const Candidate*, Evidence> evidence_;
  std::map<const Candidate*, Outcome> obstacles_;
};

}  // namespace

std::vector<Tensor> check_once(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
                               bool return_outputs) {
  Outcome outcome;
  const CheckOptions options{.launches = is_float(test.resolved.c.dtype) ? 1 : 2,
                             .return_outputs = return_outputs};
  if (judge(evaluator, candidate, test, options, &outcome)) {
    ++candidate.assessment.input_sets;
    candidate.assessment.error.merge(outcome.verdict.error);
  } else {
    mark_skipped(candidate, outcome.kind, outcome.message);
  }
  return std::move(outcome.verdict.outputs);
}

void check_case(Evaluator& evaluator, const Case& c, const Candidates& candidates) {
  const Rig& rig = evaluator.rig();
  const bool shrinks = rig.device().emulated() && !rig.options().timed && c.inputs.empty() &&
                       multiply_adds(c) > kMostWorkForAllKinds;
  if (!shrinks) return CaseCheck(evaluator, c).run(c, candidates);

  std::map<std::string, std::pair<Case, Candidates>> by_size;
  for (Candidate* candidate : candidates) {
    const Case smaller = shrunk_for_emulation(c, candidate->variant);
    if (!(smaller == c)) candidate->assessment.shrunk_to = smaller;
    by_size.try_emplace(case_id(smaller), smaller, Candidates{}).first->second.second.push_back(candidate);
  }
  for (const auto& [id, group] : by_size) CaseCheck(evaluator, c).run(group.first, group.second);
}

}  // namespace fuselab
