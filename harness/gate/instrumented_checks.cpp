#include "harness/gate/instrumented_checks.h"

#include <fmt/format.h>

#include "harness/gate/branch_search.h"
#include "harness/gate/check_queue.h"
#include "harness/gate/claims.h"
#include "harness/gate/dump.h"
#include "harness/gate/hazards.h"
#include "harness/gate/probe_tiers.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

using protocol::HazardKind;

// A step is a basic block or an access. They are counted, not timed, so that a verdict is the same on every
// machine.
constexpr std::int64_t kNativeSteps = 12'000'000;
constexpr std::int64_t kEmulatedSteps = 2'000'000;
// Of those, what a launch may take, and what it costs before its first step.
constexpr std::int64_t kLaunchShare = 8;
constexpr std::int64_t kOverheadShare = 1500;
// A launch that has shown a hazard must finish to be judged, and may take this many budgets.
constexpr std::int64_t kBudgetsToJudge = 4;
constexpr std::size_t kMostBuilds = 4;
constexpr int kMostFirstLaunches = 2;
constexpr int kMostCrashes = 3;
constexpr int kMostFound = 24;
// Of a case that the search has found, for it to be checked on the device.
constexpr double kMostWorkOfFound = 3e7;
constexpr std::int64_t kMostTracedBytes = 32 << 20;

class InstrumentedChecks {
 public:
  InstrumentedChecks(Tracer& tracer, std::size_t lane, Evaluator& evaluator, Candidate& candidate)
      : tracer_(tracer),
        lane_(lane),
        evaluator_(evaluator),
        candidate_(candidate),
        budget_(evaluator.pool().device().emulated() ? kEmulatedSteps : kNativeSteps) {}

  void run(const std::vector<const Case*>& cases, std::vector<ProbeEntry>& probes) {
    const ProbeTiers tiers = tiers_of(probes, candidate_.variant);
    // The user's own case comes first among the builds, and a fault shows first on a small probe.
    const Case& stated = *std::ranges::min(cases, {}, [](const Case* c) { return multiply_adds(*c); });
    const Case own = probe_form(stated);
    for_each_input_group(own, {&candidate_}, Kinds::first, false,
                         [&](const InputGroup& group) { coverage_for(group.resolved); });
    trace_all(tiers.forms, 0.3);
    allow(0.1);
    trace_case(own, budget_ / kLaunchShare);
    trace_all(tiers.extremes, 0.3);
    trace_all(tiers.sizes, 0.3);
    allow(0.3);
    for (ProbeEntry* entry : tiers.others) {
      if (!std::ranges::all_of(builds_, [](const auto& build) { return build.second.is_complete(); }))
        trace(*entry);
    }
    allow(0.5);
    for (const auto& [spec, coverage] : builds_)
      search_branches(kernel(), coverage, [this](const Case& c) { return search(c); });
    queue_.finish();
    if (candidate_.assessment.passing()) record(stated);
  }

  void leave_out(const std::string& reason) {
    queue_.finish();
    candidate_.assessment.leave_out("arrays", reason);
    if (is_opencl() || is_threaded_) candidate_.assessment.leave_out("races", reason);
  }

 private:
  struct Seen {
    bool is_new = false;
    std::vector<protocol::Branch> branches{};
  };

  const Manifest& kernel() const { return *candidate_.variant.kernel; }
  bool is_opencl() const { return kernel().backend == Backend::opencl; }
  bool may_go_on() const { return left_ > 0 && crashes_ < kMostCrashes && candidate_.assessment.passing(); }
  void allow(double share) { left_ = std::llround(share * static_cast<double>(budget_)); }

  // Each gets an even part of the steps that are left, so that the costly ones at the end have theirs.
  void trace_all(const std::vector<ProbeEntry*>& entries, double share) {
    allow(share);
    for (std::int64_t remaining = std::ssize(entries); ProbeEntry * entry : entries) {
      const std::int64_t part = std::max(left_ / remaining--, budget_ / kLaunchShare / 8);
      trace(*entry, part);
    }
  }

  // Null if the case needs another build than those that can be afforded.
  BlockCoverage* coverage_for(const ResolvedCase& resolved) {
    const Binding binding(candidate_.variant, resolved);
    is_threaded_ |= !is_opencl() && threads_for(binding) > 1;
    const BuildSpec spec(binding, true);
    if (const auto found = builds_.find(spec); found != builds_.end()) return &found->second;
    return builds_.size() < kMostBuilds ? &builds_.try_emplace(spec, tracer_.build(spec)).first->second
                                        : nullptr;
  }

  Seen trace_case(const Case& c, std::int64_t most_steps) {
    const Shape extents = axis_values(c.op->axes(c), &Axis::value);
    ProbeEntry entry{Probe(c, extents, extents), {}};
    return ResolvedCase(c).bytes() <= kMostTracedBytes ? trace(entry, most_steps) : Seen{};
  }

  // The kinds of input take turns, since some lines run only for some values.
  Seen trace(ProbeEntry& entry, std::int64_t most_steps = 0) {
    Seen seen;
    const ResolvedCase* resolved = may_go_on() ? entry.probe.for_variant(candidate_.variant) : nullptr;
    if (resolved == nullptr) return seen;
    const bool takes_all = !resolved->c.edge_values.empty();
    const std::size_t turn =
        entry.coverage == InputCoverage::every_kind ? turns_++ % input_kinds(resolved->c).size() : 0;
    std::size_t position = 0;
    for_each_input_group(entry, {&candidate_}, Kinds::all, [&](const InputGroup& group) {
      if (position++ != turn && !takes_all) return;
      Seen now = trace(group, most_steps > 0 ? most_steps : budget_ / kLaunchShare);
      seen = {seen.is_new || now.is_new, std::move(now.branches)};
    });
    return seen;
  }

  std::shared_ptr<const TestVector> test_vector(const InputGroup& group, bool inputs_only) const {
    return test_vector_for(group, evaluator_.pool().options().seed, inputs_only);
  }

  Seen trace(const InputGroup& group, std::int64_t most_steps) {
    Launch launch;
    try {
      launch = plan_launch(Binding(candidate_.variant, group.resolved));
    } catch (const NotLaunchable&) {
      return {};
    } catch (const ManifestError&) {
      return {};
    }
    BlockCoverage* const coverage = coverage_for(group.resolved);
    if (coverage == nullptr) return {};
    // Some launch must finish, however large the kernel's tiles are, and the others get a few times as much.
    most_steps = finished_ == 0 && ++first_launches_ <= kMostFirstLaunches
                     ? kBudgetsToJudge * budget_
                     : std::max(most_steps, 2 * least_steps_);
    // The last items, which have the tails, come first in a launch that may be cut off.
    const std::optional<protocol::Verdict> verdict =
        tracer_.launch(lane_, coverage->program(), launch, *test_vector(group, true), {most_steps, true});
    left_ -= budget_ / kOverheadShare + group.resolved.bytes() * budget_ / kNativeSteps / 4 +
             (verdict ? verdict->trace.steps : 0);
    crashes_ += verdict ? 0 : 1;
    if (!verdict) return {};
    if (verdict->trace.finished && finished_++ == 0) least_steps_ = verdict->trace.steps;
    const protocol::Hazard& hazard = verdict->trace.hazard;
    const std::string finding = hazard.kind == HazardKind::none
                                    ? ""
                                    : describe_hazard(hazard, coverage->program(), launch, kernel().backend);
    synchronises_ |= coverage->program().synchronises_threads;
    if (hazard.kind >= HazardKind::out_of_bounds) {
      fail(hazard.kind == HazardKind::divergent_barrier ? FaultKind::nondeterministic
                                                        : FaultKind::out_of_bounds,
           finding, group);
    } else if (hazard.kind != HazardKind::none && !synchronises_) {
      judge_hazard(group, coverage->program(), launch, hazard.site, finding);
    }
    return {coverage->add(verdict->trace, group.resolved.c), verdict->trace.branches};
  }

  // Accesses that are not ordered are a fault only if some schedule changes an output. A vector load may well
  // take lanes of a neighbour's, and drop them.
  void judge_hazard(const InputGroup& group, const InstrumentedProgram& program, const Launch& launch,
                    std::int32_t site, const std::string& finding) {
    const std::pair key{program.binary->hash, site};
    const bool is_new = !hazards_.contains(key);
    std::string& unjudged = hazards_.try_emplace(key, finding).first->second;
    const std::int64_t most_steps = is_new ? kBudgetsToJudge * budget_ : budget_ / kLaunchShare;
    if (multiply_adds(group.resolved.c) > static_cast<double>(most_steps)) return;
    const TestVector test = *test_vector(group, false);
    for (const bool reversed : {false, true}) {
      const std::optional<protocol::Verdict> verdict =
          tracer_.launch(lane_, program, launch, test, {most_steps, reversed, true});
      crashes_ += verdict ? 0 : 1;
      if (!verdict) return;
      left_ -= std::min(verdict->trace.steps, budget_ / kLaunchShare);
      const protocol::Hazard& hazard = verdict->trace.hazard;
      const bool has_strayed = hazard.kind >= HazardKind::out_of_bounds;
      if (!verdict->trace.finished && !has_strayed) return;
      if (!has_strayed && verdict->finding == protocol::Finding::none) continue;
      const std::string effect = has_strayed
                                     ? describe_hazard(hazard, program, launch, kernel().backend)
                                     : describe_finding(test, launch.buffers.at(verdict->buffer), *verdict);
      return fail(FaultKind::nondeterministic,
                  fmt::format("{}\nwith another value there, {}", finding, effect), group);
    }
    unjudged.clear();
  }

  void fail(FaultKind kind, const std::string& message, const InputGroup& group) const {
    candidate_.assessment.stop(Status::fail, {kind, message, CaseRecord{case_json(group.resolved.c)},
                                              std::string(name_of(group.kind))});
  }

  std::optional<std::vector<protocol::Branch>> search(const Case& c) {
    if (!may_go_on()) return std::nullopt;
    // A few work-items show an OpenCL kernel's comparisons.
    const std::int64_t most_steps = budget_ / kLaunchShare / (is_opencl() ? 16 : 4);
    Seen seen = trace_case(c, most_steps);
    if (seen.is_new && found_++ < kMostFound) check_on_device(c);
    return std::move(seen.branches);
  }

  // Also with a vector and a tail on every axis, since the new lines may be wrong only for those.
  void check_on_device(const Case& c) {
    const std::vector<Axis> axes = c.op->axes(c);
    Shape wider;
    for (const Axis& axis : axes) wider.push_back(std::max(axis.value, axis.vector_and_tail));
    for (const Shape& extents : std::set{axis_values(axes, &Axis::value), wider}) {
      ProbeEntry entry{Probe(c, extents, extents), {}};
      const ResolvedCase* resolved = entry.probe.for_variant(candidate_.variant);
      if (resolved == nullptr || multiply_adds(resolved->c) > kMostWorkOfFound) continue;
      if (multiply_adds(resolved->c) > kMostProbeWork) entry.coverage = InputCoverage::one_kind;
      const auto step = [this](Candidate& candidate, const TestVector& test, const CheckOptions& options) {
        if (judge(evaluator_, candidate, test, options) && options.guard_pages) ++candidate.assessment.probes;
      };
      bool is_first = true;
      for_each_input_group(entry, {&candidate_}, Kinds::all, [&](const InputGroup& group) {
        queue_.add(candidate_, test_vector(group, false),
                   check_options_for(group, std::exchange(is_first, false)), step);
      });
    }
  }

  void record(const Case& stated) {
    if (finished_ == 0 && crashes_ > 0) return leave_out("it crashes when it is instrumented");
    if (finished_ == 0) return leave_out("no probe is small enough to finish when it is instrumented");
    Assessment& assessment = candidate_.assessment;
    assessment.extras["arrays"] = "passed";
    if (is_opencl() || is_threaded_) assessment.extras["races"] = "passed";
    if (is_threaded_ && synchronises_) assessment.leave_out("races", "its threads use atomics or locks");
    for (const auto& [site, finding] : hazards_) {
      if (!finding.empty())
        assessment.leave_out("races", "a possible one shows only on cases too large to follow\n" + finding);
    }
    LineMarks lines;
    for (const auto& [spec, coverage] : builds_) coverage.add_lines(lines);
    assessment.lines = summarise_lines(lines);
    const WorkerPool& pool = evaluator_.pool();
    if (!pool.options().dump.empty())
      dump_lines(pool.options().dump, pool.device().id, result_id(stated, candidate_.variant), lines);
  }

  Tracer& tracer_;
  std::size_t lane_;
  Evaluator& evaluator_;
  Candidate& candidate_;
  // Of the cases that the search has found.
  CheckQueue queue_{evaluator_};
  std::int64_t budget_;
  std::int64_t left_ = 0;
  std::map<BuildSpec, BlockCoverage> builds_;
  // By program and site: what was found, until a launch shows that it is harmless.
  std::map<std::pair<std::string, std::int32_t>, std::string> hazards_;
  std::size_t turns_ = 0;
  int first_launches_ = 0;
  int finished_ = 0;
  std::int64_t least_steps_ = 0;
  int crashes_ = 0;
  int found_ = 0;
  bool is_threaded_ = false;
  bool synchronises_ = false;
};

}  // namespace

void run_instrumented(Tracer& tracer, std::size_t lane, Evaluator& evaluator, const ProbeTask& task) {
  if (std::ranges::none_of(task.candidates, [](const Candidate* one) { return one->assessment.passing(); }))
    return;
  for (Candidate* candidate : task.candidates) {
    if (!candidate->assessment.passing()) continue;
    InstrumentedChecks checks(tracer, lane, evaluator, *candidate);
    try {
      checks.run(task.cases, task.probes());
    } catch (const NotInstrumented& obstacle) {
      checks.leave_out(obstacle.what());
      candidate->met_passing_trouble |= obstacle.timed_out;
    }
  }
}

}  // namespace fuselab
