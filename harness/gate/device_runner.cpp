#include "harness/gate/device_runner.h"

#include "harness/device/compile/source_hash.h"
#include "harness/gate/advice.h"
#include "harness/gate/case_check.h"
#include "harness/gate/cpu_checks.h"
#include "harness/gate/instrumented_checks.h"
#include "harness/gate/long_rows.h"
#include "harness/gate/sanitizer.h"
#include "harness/spec/shape_condition.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

// Processes that share a GPU take turns on it, and with large launches more than a few only wait for each
// other.
constexpr std::size_t kMostGpuLanes = 4;
constexpr double kLargeWorkingBytes = 1 << 30;
// Results are kept as each part ends.
constexpr std::size_t kLargestPart = 64;
// Further lists of probes are made twice, which costs less than their memory would.
constexpr std::size_t kProbesHeldForLane = 20000;
constexpr const char* kTightContract = "accuracy";

// Splits one of `lists` lists, so that there are enough parts for every lane.
template <typename List>
std::vector<List> parts_of(const List& all, std::size_t lists, std::size_t lanes) {
  const std::size_t count = std::max(std::min(all.size(), (lanes + lists - 1) / lists),
                                     (all.size() + kLargestPart - 1) / kLargestPart);
  std::vector<List> parts(count);
  for (std::size_t index = 0; index < all.size(); ++index)
    parts[index * count / all.size()].push_back(all[index]);
  return parts;
}

// The jobs of one case stand together.
std::vector<Jobs> by_case(const Jobs& jobs) {
  std::vector<Jobs> cases;
  for (Job* job : jobs)
    (cases.empty() || cases.back().front()->planned != job->planned ? cases.emplace_back() : cases.back())
        .push_back(job);
  return cases;
}

Candidates candidates_of(const Jobs& jobs) {
  Candidates candidates(jobs.size());
  std::ranges::transform(jobs, candidates.begin(), [](Job* job) { return &job->candidate; });
  return candidates;
}

}  // namespace

std::vector<ProbeGroup> probe_groups_of(const Plan& plan) {
  std::vector<ProbeGroup> groups;
  std::map<std::string, std::size_t> position_of;
  for (const PlannedCase& planned : plan) {
    const auto [position, is_new] = position_of.try_emplace(probe_group_of(planned.c), groups.size());
    (is_new ? groups.emplace_back() : groups[position->second]).push_back(&planned);
  }
  return groups;
}

DeviceRunner::DeviceRunner(const Device& device, const RunnerOptions& options, DeviceRecord& record,
                           ResultStore& store, Progress& progress)
    : pool_(device, options),
      sanitizer_(options.sanitize && device.backend == Backend::opencl ? WorkerPool::for_sanitizer(options)
                                                                       : nullptr),
      tracer_(pool_.device(), options),
      record_(record),
      store_(store),
      progress_(progress) {}

void DeviceRunner::run_stage(const char* stage, const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  record_.seconds[stage] = rounded(record_.seconds[stage] + seconds_since(start));
}

std::size_t DeviceRunner::launch_lanes() const {
  return device().info.type == protocol::DeviceType::cpu ? pool_.usable_lanes()
                                                         : std::min(pool_.usable_lanes(), kMostGpuLanes);
}

Job DeviceRunner::job_for(const PlannedCase& planned, const Variant& variant) const {
  Job job{&planned, {variant}};
  const std::vector<Range> ranges = input_ranges(planned.c, variant.kernel->allowances);
  if (const std::optional<std::string> feature = fit_to_device(job.candidate.variant, planned.c, device())) {
    job.assessment().stop(Status::skipped, {FaultKind::feature, "the device lacks " + *feature});
  } else if (std::ranges::any_of(ranges, [](const Range& range) { return range.low > range.high; })) {
    job.assessment().stop(Status::skipped, {FaultKind::range, "the case's range lies outside the kernel's"});
  }
  return job;
}

std::optional<Job> DeviceRunner::recorded_job(const PlannedCase& planned, const Variant& variant) const {
  const Result* result = store_.find(record_.id, result_key(planned.id, variant_id(variant)));
  if (result == nullptr) return std::nullopt;
  Job job{.planned = &planned, .candidate = {variant, result->built_alone}, .won = result->tuning};
  job.assessment() = static_cast<const Assessment&>(*result);
  fit_to_device(job.candidate.variant, planned.c, device());
  return job;
}

std::shared_ptr<const TestVector> DeviceRunner::test_vector_for(const Job& job, bool inputs_only) {
  std::shared_ptr<const TestVector> test = job.test;
  Candidate candidate{job.variant()};
  const Case& c = job.planned->c;
  if (test) return test;
  for_each_input_group(c, {&candidate}, Kinds::first, false, [&](const InputGroup& group) {
    test = pool_.test_vectors().get(group.resolved, {group.kind, group.allowances, options().seed,
                                                     !c.inputs.empty(), nullptr, inputs_only});
  });
  return test;
}

void DeviceRunner::build(const Jobs& jobs) { build(jobs, {}, 0); }

void DeviceRunner::build(const Jobs& jobs, const std::vector<ProbeTask>& probes, double weight) {
  run_stage("building", [&] {
    std::set<BuildSpec> builds;
    for (const Jobs& of_case : by_case(jobs))
      collect_builds(of_case.front()->planned->c, candidates_of(of_case), builds);
    std::mutex mutex;
    std::size_t listed = 0;
    in_parallel(probes.size(), options().jobs, [&](std::size_t index, std::size_t /*lane*/) {
      std::set<BuildSpec> own;
      collect_builds(probes[index], own);
      const std::scoped_lock lock(mutex);
      builds.merge(own);
      listed += probes[index].listed ? probes[index].probes().size() : 0;
      if (listed > kProbesHeldForLane * options().jobs) probes[index].forget_probes();
    });
    pool_.build_all(builds, [&](double share) { progress_.advance("building", weight * share); });
  });
}

void DeviceRunner::probe(const ProbeTask& task, std::size_t lane) {
  Evaluator evaluator(pool_, lane, Purpose::probe);
  const auto probe_here = [&] {
    run_probes(evaluator, task);
    at_other_vector_lengths(device(), task.candidates,
                            [&](const Candidates& others) { run_probes(evaluator, {task.cases, others}); });
    run_long_rows(evaluator, task);
    large_probes_.run(evaluator, task);
    run_instrumented(tracer_, lane, evaluator, task);
    if (options().exhaustive) run_value_sweeps(evaluator, task);
  };
  if (CpuDriver* const driver = cpu_driver()) {
    driver->check_memory(lane, task, probe_here);
  } else {
    probe_here();
  }
  if (sanitizer_) run_sanitizer(*sanitizer_, lane, task);
  for (Candidate* candidate : options().sanitize && !sanitizer_ ? task.candidates : Candidates{})
    candidate->assessment.leave_out("oclgrind", "it runs only OpenCL kernels");
  task.forget_probes();
}

CpuDriver* DeviceRunner::cpu_driver() {
  std::call_once(cpu_driver_sought_, [&] { cpu_driver_ = CpuDriver::beside(device(), options()); });
  return cpu_driver_.get();
}

void DeviceRunner::probe(const std::vector<ProbeTask>& tasks, double weight) {
  if (tasks.empty()) return progress_.advance("probing", weight);
  in_parallel(tasks.size(), pool_.usable_lanes(), [&](std::size_t index, std::size_t lane) {
    probe(tasks[index], lane);
    progress_.advance("probing", weight / static_cast<double>(tasks.size()));
  });
  if (!options().exhaustive) return;
  progress_.advance("checking 2 GiB", 0);
  for (const ProbeTask& task : tasks) {
    Evaluator evaluator(pool_, 0, Purpose::probe);
    run_huge_tensor(evaluator, task);
  }
  pool_.stop_workers();
}

void DeviceRunner::check(const Jobs& jobs, Code code, double weight,
                         const std::function<void(Evaluator&, const Jobs&)>& check) {
  const std::vector<Jobs> cases = by_case(jobs);
  double most_bytes = 1;
  for (const Jobs& of_case : cases)
    most_bytes = std::max(most_bytes, ResolvedCase(of_case.front()->planned->c).working_bytes());
  const double memory = std::min(physical_memory_bytes(), device().host_memory_bytes);
  // Sending a large case to further workers takes longer than checking some candidates in one.
  const std::size_t lanes = std::clamp<std::size_t>(
      static_cast<std::size_t>(memory / 2 / most_bytes), 1,
      most_bytes > kLargeWorkingBytes ? std::min(cases.size(), launch_lanes()) : launch_lanes());
  std::vector<Jobs> parts;
  for (const Jobs& of_case : cases)
    std::ranges::move(parts_of(of_case, cases.size(), lanes), std::back_inserter(parts));
  // Their memory for the large probes would come on top.
  if (most_bytes > kLargeWorkingBytes && code == Code::exact) pool_.stop_workers();
  run_stage("checking", [&] {
    in_parallel(parts.size(), lanes, [&](std::size_t index, std::size_t lane) {
      Evaluator evaluator(pool_, lane, code == Code::exact ? Purpose::check : Purpose::probe);
      check(evaluator, parts[index]);
      progress_.advance("checking", weight / static_cast<double>(parts.size()));
    });
  });
  if (most_bytes > kLargeWorkingBytes && lanes > 1) pool_.stop_workers();
}

void DeviceRunner::screen(const Jobs& jobs, Code code) {
  build(jobs);
  check(jobs, code, 0, [&](Evaluator& evaluator, const Jobs& part) {
    for (Job* job : part) {
      if (!job->assessment().passing()) continue;
      job->test = test_vector_for(*job, false);
      if (job->outputs == nullptr && skip_if_outside_range(job->candidate, *job->test)) continue;
      check_once(evaluator, job->candidate, *job->test, job->outputs);
      job->assessment().leave_out("whole_gate", "one set of inputs was checked, and no probes");
    }
  });
}

void DeviceRunner::use_probe_groups(const std::vector<ProbeGroup>& groups) {
  probes_.clear();
  for (const ProbeGroup& group : groups) {
    const auto state = std::make_shared<ProbeState>();
    for (const PlannedCase* planned : group) {
      state->cases.push_back(&planned->c);
      state->identity = hash_text(state->identity + case_identity(planned->c));
      probes_[planned] = state;
    }
  }
}

Jobs DeviceRunner::reuse_verdicts(const Jobs& jobs) {
  if (!verdicts_) {
    verdicts_.emplace(pool_, Names{tracer_.identity(),
                                   cpu_driver() != nullptr ? device_identity(cpu_driver()->device()) : "",
                                   sanitizer_ ? device_identity(sanitizer_->device()) : ""});
  }
  in_parallel(jobs.size(), options().jobs, [&](std::size_t index, std::size_t /*lane*/) {
    Job& job = *jobs[index];
    job.gated = false;
    if (!job.assessment().passing()) return;
    job.verdict_key = verdicts_->key(job.candidate, job.planned->c, probes_.at(job.planned)->identity);
    job.gated = options().reuses_verdicts && verdicts_->restore(job.verdict_key, job.candidate);
  });
  Jobs reused;
  Jobs open;
  for (Job* job : jobs) (job->gated ? reused : open).push_back(job);
  record(reused);
  return open;
}

void DeviceRunner::gate(const Jobs& all, double weight) {
  const Jobs jobs = reuse_verdicts(all);
  if (jobs.empty()) return progress_.advance("checking", weight);
  std::vector<ProbeTask> groups;
  std::map<std::pair<const ProbeState*, const Manifest*>, std::size_t> position_of;
  for (const Job* job : jobs) {
    if (!job->assessment().passing()) continue;
    ProbeState& state = *probes_.at(job->planned);
    const auto [entry, is_new] = state.probed.try_emplace(job->variant(), Candidate{job->variant()});
    state.advice.try_emplace(job->variant());
    Candidate& probed = entry->second;
    const bool was_in_a_batch = probed.assessment.passing() && !probed.assessment.built_alone;
    if (!is_new && !(job->candidate.alone && was_in_a_batch)) continue;
    probed = {job->variant(), job->candidate.alone};
    const auto [position, is_first] = position_of.try_emplace({&state, job->variant().kernel}, groups.size());
    (is_first ? groups.emplace_back(ProbeTask{state.cases, {}}) : groups[position->second])
        .candidates.push_back(&probed);
  }
  std::vector<ProbeTask> tasks;
  for (const ProbeTask& group : groups) {
    for (Candidates& part : parts_of(group.candidates, groups.size(), pool_.usable_lanes()))
      tasks.push_back({group.cases, std::move(part)});
  }
  build(jobs, tasks, weight * 0.35);
  run_stage("probing", [&] { probe(tasks, weight * 0.35); });
  check(jobs, Code::exact, weight * 0.3, [&](Evaluator& evaluator, const Jobs& part) {
    for (Job* job : part) {
      if (!job->assessment().passing()) continue;
      Candidate probed = probes_.at(job->planned)->probed.at(job->variant());
      probed.alone |= job->candidate.alone;
      if (probed.assessment.passing()) probed.variant = job->variant();
      // A search's timing stands until the next, though it is of another build.
      if (probed.assessment.passing()) probed.assessment.timing = std::move(job->assessment().timing);
      job->candidate = std::move(probed);
    }
    const auto check_all = [&](const Candidates& candidates) {
      check_case(evaluator, part.front()->planned->c, candidates);
    };
    check_all(candidates_of(part));
    at_other_vector_lengths(device(), candidates_of(part), check_all);
    for (Job* job : part) {
      job->gated = true;
      note_accuracy(evaluator, *job);
      if (!job->verdict_key.empty()) verdicts_->store(job->verdict_key, job->candidate, result_of(*job));
    }
    record(part);
  });
}

void DeviceRunner::note_accuracy(Evaluator& evaluator, Job& job) {
  Assessment& assessment = job.assessment();
  const std::optional<Accuracy>& contract = job.candidate.allowances().accuracy;
  if (assessment.passing() && contract && !job.candidate.contract_is_wider)
    assessment.extras[kTightContract] =
        accuracy_text(*contract) + ", which is nowhere wider than the derived bound";
  ProbeState& state = *probes_.at(job.planned);
  const auto found = state.advice.find(job.variant());
  if (!assessment.fault || assessment.fault->kind != FaultKind::mismatch || found == state.advice.end())
    return;
  std::string& advice = found->second.second;
  std::call_once(found->second.first,
                 [&] { advice = passing_allowance(evaluator, job.candidate, state.cases); });
  advise(job.candidate, advice, *assessment.fault);
}

void DeviceRunner::follow_probes(Job& job) {
  const std::map<Variant, Candidate>& probed = probes_.at(job.planned)->probed;
  const auto found = probed.find(job.variant());
  if (found == probed.end() || !is_failure(found->second.assessment.status) || !job.assessment().passing())
    return;
  job.candidate = found->second;
  record({&job});
}

VariantRecord DeviceRunner::variant_record(const Job& job) const {
  VariantRecord variant = record_of(job.variant());
  variant.source_hash = source_hash(job.variant(), job.planned->c, options().cxx);
  return variant;
}

bool DeviceRunner::may_win(const Job& job) const {
  return job.assessment().timing &&
         !(store_.has_failures() &&
           store_.has_failed(record_.id, job.planned->c.op->info().name, variant_record(job)));
}

Jobs DeviceRunner::ranking(Jobs jobs) const {
  std::erase_if(jobs, [&](const Job* job) { return !may_win(*job); });
  std::ranges::stable_sort(jobs, {}, [](const Job* job) { return job->assessment().timing.value().rank(); });
  return jobs;
}

Result DeviceRunner::result_of(const Job& job) const {
  Result result;
  static_cast<Assessment&>(result) = job.assessment();
  result.case_id = job.planned->id;
  result.id = result.case_id + "/" + variant_id(job.variant());
  result.c = CaseRecord(case_json(job.planned->c));
  result.variant = variant_record(job);
  // Such a contract allows nothing, so no caller has to accept it.
  if (result.extras.contains(kTightContract)) result.variant.allowances.erase("accuracy");
  result.is_default = job.is_default;
  result.is_winner = job.won.has_value();
  result.tuning = job.won;
  result.table = job.table;
  return result;
}

void DeviceRunner::record(const Jobs& jobs) {
  for (const Jobs& of_case : by_case(jobs)) {
    ShapeConditions conditions(of_case.front()->planned->c);
    for (const Job* job : of_case) {
      Result result = result_of(*job);
      if (is_failure(result.status) && !job->verdict_key.empty()) verdicts_->remove(job->verdict_key);
      if (job->gated && result.timing)
        result.variant.valid_for = conditions.of(job->variant(), result.largest_tensor);
      record(std::move(result));
    }
  }
}

void DeviceRunner::record(Result result) {
  ErrorSummary& error = result.error;
  error = {rounded(error.max_abs), rounded(error.max_ulp), rounded(std::min(error.bound_used, 1e300))};
  result.device = record_.id;
  store_.record(std::move(result));
}

}  // namespace fuselab
