#include "harness/engine/case_check.h"

#include <fmt/format.h>

#include "harness/engine/gate.h"
#include "harness/results/dump.h"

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
        const bool may_shrink =
            !fixed.contains(axis) && axes[axis].value > axes[axis].roomy && (inner || axes[axis].sweep <= 32);
        if (may_shrink && (!largest || axes[axis].value > axes[*largest].value)) largest = axis;
      }
      if (!largest) break;
      Shape extents = axis_values(axes, &Axis::value);
      extents[*largest] = ceil_div(extents[*largest], 2);
      const std::optional<Case> next = resized(smaller, extents);
      if (next && !unsupported_field(*variant.kernel, Problem(*next)) &&
          Binding(variant, Problem(*next)).broken_requirement(true) == nullptr) {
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
      for_each_subject(c, candidates, Kinds::first, false,
                       [&](const Subject& subject) { check_files(subject); });
    const bool one_kind = multiply_adds(stated_) > kMostWorkForAllKinds;
    Candidates open = candidates;
    for (int draw = 0; draw < kMostDraws && !open.empty(); ++draw) {
      for_each_subject(c, open,
                       !one_kind   ? Kinds::all
                       : draw == 0 ? Kinds::most_telling
                                   : Kinds::first,
                       false, [&](const Subject& subject) {
                         check(subject, *evaluator_.rig().trials().get(
                                            subject.problem, {subject.kind, subject.allowances,
                                                              options_.seed + draw * 0x9e3779b9ULL}));
                       });
      std::erase_if(open, [&](const Candidate* candidate) {
        return !candidate->assessment.passing() || !emptiness(*candidate);
      });
    }
    for (Candidate* candidate : open) {
      if (const auto obstacle = obstacles_.find(candidate);
          candidate->assessment.trials == 0 && obstacle != obstacles_.end()) {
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

  void check(const Subject& subject, const Trial& trial) {
    const Evidence found(trial);
    for (Candidate* candidate : subject.candidates) {
      if (!candidate->assessment.passing() ||
          (obstacles_.contains(candidate) && candidate->assessment.trials == 0))
        continue;
      Rigor rigor = rigor_for(subject, candidate->assessment.trials == 0);
      if (rigor.guard_pages &&
          Binding(candidate->variant, subject.problem).evaluate(candidate->variant.kernel->call.threads) >
              1) {
        rigor.launches = kThreadedLaunches;
      }
      Outcome outcome;
      if (!judge(evaluator_, *candidate, trial, rigor, &outcome)) {
        obstacles_[candidate] = outcome;
        continue;
      }
      ++candidate->assessment.trials;
      candidate->assessment.error.merge(outcome.verdict.error);
      evidence_[candidate].merge(found);
    }
  }

  Trial first_trial(const Subject& subject) const {
    return make_trial(subject.problem,
                      {subject.kind, subject.allowances, options_.seed, !subject.problem.c.inputs.empty()});
  }

  void check_files(const Subject& subject) {
    const Trial trial = first_trial(subject);
    const std::optional<Range>& range = subject.allowances.range;
    for (const auto& [name, file] : subject.problem.c.inputs) {
      const Tensor& values = trial.tensors.inputs[subject.problem.c.op->tensor_index(name)];
      if (!range || !is_float(values.dtype) ||
          std::ranges::all_of(values.values(), [&](double value) { return range->holds(value); }))
        continue;
      for (Candidate* candidate : subject.candidates)
        mark_skipped(*candidate, "range", file.path + " has values outside the kernel's range");
    }
    check(subject, trial);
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
    for_each_subject(c, launchable, Kinds::first, false, [&](const Subject& subject) {
      const Trial trial = first_trial(subject);
      for (Candidate* candidate : subject.candidates) {
        const Outcome outcome = evaluator_.evaluate(*candidate, trial, {.return_outputs = true});
        dump_trial(options_.dump, evaluator_.rig().device().id, result_id(stated_, candidate->variant), trial,
                   outcome.verdict.outputs);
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

std::vector<Tensor> check_once(Evaluator& evaluator, Candidate& candidate, const Trial& trial,
                               bool return_outputs) {
  Outcome outcome;
  const Rigor rigor{.launches = is_float(trial.problem.c.dtype) ? 1 : 2, .return_outputs = return_outputs};
  if (judge(evaluator, candidate, trial, rigor, &outcome)) {
    ++candidate.assessment.trials;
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
