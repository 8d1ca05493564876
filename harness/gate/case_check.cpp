#include "harness/gate/case_check.h"

#include <fmt/format.h>

#include "harness/gate/check_queue.h"
#include "harness/gate/dump.h"
#include "harness/gate/gate.h"

namespace fuselab {
namespace {

constexpr double kMostEmulatedWork = 4e6;
constexpr int kMostDraws = 8;
// A race between threads may need several launches to show.
constexpr std::int32_t kThreadedLaunches = 6;
// With fewer probes than this, the case itself must show what they would.
constexpr std::int64_t kFewProbes = 64;
constexpr std::int64_t kEnoughOutputs = 256;
constexpr std::int64_t kLeastFurtherDraws = 6;
constexpr std::int64_t kMostFurtherDraws = 128;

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

void mark_unchecked(Candidate& candidate, std::string why) {
  candidate.assessment.stop(Status::skipped, {FaultKind::unchecked, std::move(why)});
}

// The real values that a tensor holds; none for one that the range does not concern.
std::vector<double> values_in_real_units(const TestVector& test, std::size_t input) {
  const Case& c = test.resolved.c;
  const Tensor& tensor = test.tensors().inputs[input];
  const auto found = c.quantization.find(test.resolved.name(input).name);
  if (!is_quantized(c.dtype)) return tensor.values();
  if (found == c.quantization.end() || test.resolved.name(input).role != Role::input) return {};
  std::vector<double> values = tensor.values();
  for (double& value : values) value = (value - found->second.zero_point) * found->second.scale();
  return values;
}

class CaseCheck {
 public:
  CaseCheck(Evaluator& evaluator, const Case& stated)
      : evaluator_(evaluator), options_(evaluator.pool().options()), stated_(stated) {}

  // `c` is the stated case, or the smaller one that stands in for it.
  void run(const Case& c, const Candidates& candidates) {
    if (!options_.dump.empty() && candidates.front()->trial == nullptr) dump(c, candidates);
    if (!c.inputs.empty())
      for_each_input_group(c, candidates, Kinds::first, false,
                           [&](const InputGroup& group) { check_files(group); });
    const bool one_kind = is_large(stated_);
    Candidates open = candidates;
    for (int draw = 0; draw < kMostDraws && !open.empty(); ++draw) {
      for_each_input_group(c, open,
                           !one_kind   ? Kinds::all
                           : draw == 0 ? Kinds::most_telling
                                       : Kinds::first,
                           false, [&](const InputGroup& group) { check(group, drawn(group, draw)); });
      queue_.finish();
      std::erase_if(open, [&](const Candidate* candidate) {
        return !candidate->assessment.passing() || !emptiness(*candidate);
      });
    }
    for (Candidate* candidate : open) {
      if (const auto obstacle = obstacles_.find(candidate);
          candidate->assessment.input_sets == 0 && obstacle != obstacles_.end()) {
        candidate->assessment.stop(Status::skipped, {obstacle->second.kind, obstacle->second.message});
      } else {
        mark_unchecked(*candidate, fmt::format("a pass would mean nothing: after {} draws, {}", kMostDraws,
                                               emptiness(*candidate).value_or("")));
      }
    }
    make_up_for_probes(c, candidates);
    for (Candidate* candidate : candidates) {
      settle_bias(*candidate);
      note_what_was_left_out(*candidate, one_kind && !has_few_probes(candidate));
    }
  }

 private:
  static bool has_few_probes(const Candidate* candidate) { return candidate->assessment.probes < kFewProbes; }

  std::shared_ptr<const TestVector> drawn(const InputGroup& group, std::int64_t draw) const {
    const std::uint64_t seed = options_.seed + draw * 0x9e3779b9ULL;
    return evaluator_.pool().test_vectors().get(group.resolved, {group.kind, group.allowances, seed});
  }

  // Rare values need several draws of every kind, and a bias needs some hundred elements to show at all.
  void make_up_for_probes(const Case& c, Candidates open) {
    std::erase_if(open, [](const Candidate* candidate) { return !has_few_probes(candidate); });
    const std::int64_t wanted = kEnoughOutputs / ResolvedCase(c).first_output().size();
    const std::int64_t draws = is_large(c) ? 1 : std::clamp(wanted, kLeastFurtherDraws, kFewProbes);
    for (std::int64_t draw = 0; draw < draws; ++draw) {
      for_each_input_group(c, open, Kinds::all, false, [&](const InputGroup& group) {
        if (draw < kLeastFurtherDraws || group.kind == InputKind::ordinary)
          check(group, drawn(group, kMostDraws + draw));
      });
    }
    queue_.finish();
  }

  // Draws again until a sign of bias has gone, or has become certain.
  void settle_bias(Candidate& candidate) {
    for (std::int64_t draw = 0;
         draw < kMostFurtherDraws && candidate.assessment.passing() && candidate.bias.suspect() != nullptr;
         ++draw) {
      const Case c = *candidate.bias.suspect();
      for_each_input_group(c, {&candidate}, Kinds::all, false, [&](const InputGroup& group) {
        if (BiasTest::takes(group.kind))
          judge(evaluator_, candidate, *drawn(group, kMostDraws + kFewProbes + draw), {});
      });
    }
  }

  void note_what_was_left_out(Candidate& candidate, bool one_kind) const {
    Assessment& assessment = candidate.assessment;
    if (!assessment.passing()) return;
    if (assessment.probes == 0 && candidate.variant.kernel->supports.shapes.empty()) {
      return mark_unchecked(candidate,
                            "no probe could be launched, though the manifest claims more than this case; "
                            "if the kernel is for this shape alone, name it in `supports.shape`");
    }
    if (!candidate.variant.kernel->supports.shapes.empty())
      assessment.leave_out("some_probes", "the manifest claims only certain shapes");
    if (one_kind)
      assessment.leave_out("other_inputs", "a large case gets one kind of input, and its probes get all");
    if (assessment.shrunk_to) assessment.leave_out("full_size", "under emulation, a smaller case stood in");
    if (evaluator_.pool().device().info.type != protocol::DeviceType::cpu &&
        !assessment.extras.contains("guard_pages"))
      assessment.leave_out("guard_pages",
                           "the device has its own memory, and no CPU driver here runs the kernel");
  }

  std::optional<std::string> emptiness(const Candidate& candidate) {
    return evidence_[&candidate].emptiness();
  }

  void check(const InputGroup& group, const std::shared_ptr<const TestVector>& test) {
    const auto step = [this, found = Evidence(*test)](Candidate& candidate, const TestVector& own,
                                                      const CheckOptions& options) {
      Outcome outcome;
      if (!judge(evaluator_, candidate, own, options, &outcome)) {
        obstacles_[&candidate] = outcome;
        return;
      }
      ++candidate.assessment.input_sets;
      candidate.assessment.error.merge(outcome.verdict.error);
      candidate.assessment.unbounded += found.unbounded();
      evidence_[&candidate].merge(found);
    };
    for (Candidate* candidate : group.candidates) {
      if (!candidate->assessment.passing() ||
          (obstacles_.contains(candidate) && candidate->assessment.input_sets == 0))
        continue;
      CheckOptions options = check_options_for(group, queued_.insert(candidate).second);
      options.with_other_data = options.guard_pages;
      if (options.guard_pages && threads_for(Binding(candidate->variant, group.resolved)) > 1)
        options.launches = kThreadedLaunches;
      queue_.add(*candidate, test, options, step);
    }
    // The next test vector should not be made while this one is held.
    if (test->is_huge()) queue_.finish();
  }

  TestVector first_test_vector(const InputGroup& group) const {
    return make_test_vector(group.resolved,
                            {group.kind, group.allowances, options_.seed, !group.resolved.c.inputs.empty()});
  }

  void check_files(const InputGroup& group) {
    const TestVector test = first_test_vector(group);
    for (Candidate* candidate : group.candidates) skip_if_outside_range(*candidate, test);
    check(group, std::make_shared<const TestVector>(test));
    queue_.finish();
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
        dump_test_vector(options_.dump, evaluator_.pool().device().id, result_id(stated_, candidate->variant),
                         test, outcome.verdict.outputs);
      }
    });
  }

  Evaluator& evaluator_;
  const RunnerOptions& options_;
  const Case& stated_;
  CheckQueue queue_{evaluator_};
  std::set<const Candidate*> queued_;
  std::map<const Candidate*, Evidence> evidence_;
  std::map<const Candidate*, Outcome> obstacles_;
};

}  // namespace

bool skip_if_outside_range(Candidate& candidate, const TestVector& test) {
  const Case& c = test.resolved.c;
  for (std::size_t input = 0; !test.kind && input < test.tensors().inputs.size(); ++input) {
    const Range range = candidate.allowances().range_of(input);
    const std::string& name = test.resolved.name(input).name;
    const auto file = c.inputs.find(name);
    // Beside a case's files, the other tensors were drawn from the range.
    if (range == Range{} || (file == c.inputs.end() && !c.inputs.empty()) ||
        std::ranges::all_of(values_in_real_units(test, input),
                            [&](double value) { return range.holds(value); }))
      continue;
    const std::string source = file != c.inputs.end() ? Path(file->second.path).filename().string() : name;
    candidate.assessment.stop(Status::skipped,
                              {FaultKind::range, source + " has values outside the kernel's range"});
    return true;
  }
  return false;
}

void check_once(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
                std::vector<Tensor>* outputs) {
  Outcome outcome;
  const CheckOptions options{.launches = is_float(test.resolved.c.dtype) ? 1 : 2,
                             .return_outputs = outputs != nullptr};
  if (judge(evaluator, candidate, test, options, &outcome)) {
    ++candidate.assessment.input_sets;
    candidate.assessment.error.merge(outcome.verdict.error);
  } else {
    candidate.assessment.stop(Status::skipped, {outcome.kind, outcome.message});
  }
  if (outputs != nullptr) *outputs = std::move(outcome.verdict.outputs);
}

void check_case(Evaluator& evaluator, const Case& c, const Candidates& candidates) {
  const WorkerPool& pool = evaluator.pool();
  const bool shrinks = pool.device().emulated() && !pool.options().timed && c.inputs.empty() && is_large(c);
  if (!shrinks) return CaseCheck(evaluator, c).run(c, candidates);

  std::map<std::string, std::pair<Case, Candidates>> by_size;
  for (Candidate* candidate : candidates) {
    const Case smaller = shrunk_for_emulation(c, candidate->variant);
    if (!(smaller == c)) candidate->assessment.shrunk_to = CaseRecord{case_json(smaller)};
    by_size.try_emplace(case_id(smaller), smaller, Candidates{}).first->second.second.push_back(candidate);
  }
  for (const auto& [id, group] : by_size) CaseCheck(evaluator, c).run(group.first, group.second);
}

}  // namespace fuselab
