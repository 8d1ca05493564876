#include "harness/engine/wave.h"

#include <fmt/format.h>

#include <utility>

#include "harness/engine/case_check.h"
#include "harness/engine/sanitizer.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

constexpr std::int64_t kCpuCopyBytes = 128 << 20;
constexpr std::int64_t kGpuCopyBytes = 512 << 20;
constexpr std::int64_t kEmulatedCopyBytes = 1 << 20;
// Cold caches still absorb some writes, so a real kernel may beat the copy rate, but not by this much.
constexpr double kImpossibleShare = 20;
// Processes that share a GPU take turns on it, and more than a few only wait for each other.
constexpr std::size_t kMostGpuLanes = 4;
constexpr double kLargeWorkingBytes = 1 << 30;

// Splits each group so that there are enough tasks for every lane.
template <typename Item>
std::vector<std::vector<Item>> split(const std::vector<Item>& items, std::size_t groups, std::size_t lanes) {
  const std::size_t parts = std::min(items.size(), (lanes + groups - 1) / groups);
  std::vector<std::vector<Item>> pieces(parts);
  for (std::size_t index = 0; index < items.size(); ++index)
    pieces[index * parts / items.size()].push_back(items[index]);
  return pieces;
}

std::size_t launch_lanes(const Rig& rig) {
  return rig.device().info.type == protocol::DeviceType::cpu ? rig.options().jobs
                                                             : std::min(rig.options().jobs, kMostGpuLanes);
}

void measure_copy_rate(Evaluator& evaluator, DeviceRecord& record) {
  const protocol::DeviceInfo& info = record.device.info;
  const std::int64_t wanted = info.type == protocol::DeviceType::cpu ? kCpuCopyBytes : kGpuCopyBytes;
  const std::int64_t fitting =
      std::min({wanted, info.largest_buffer_bytes, info.memory_bytes / 8}) >> 20 << 20;
  record.copy_bytes = record.device.emulated() ? kEmulatedCopyBytes : fitting;
  record.copy_rate = 2 * static_cast<double>(record.copy_bytes) /
                     static_cast<double>(std::max<std::int64_t>(1, evaluator.time_copy(record.copy_bytes)));
}

}  // namespace

Candidates Wave::Selection::candidates() const {
  Candidates all;
  all.reserve(jobs.size());
  for (Job* job : jobs) all.push_back(&job->candidate);
  return all;
}

Wave::Wave(Rig& rig, Rig* sanitizer, DeviceRecord& record, Observer& observer,
           const std::vector<Family>& families)
    : rig_(rig), sanitizer_(sanitizer), record_(record), observer_(observer) {
  for (const Family& family : families) {
    std::vector<const Case*>& cases = family_cases_.emplace_back();
    for (const PlannedCase* planned : family) {
      cases.push_back(&planned->c);
      CaseJobs& owner = cases_.emplace_back(CaseJobs{planned, family_cases_.size() - 1});
      for (const Variant& variant : planned->variants) {
        if (variant.kernel->backend == rig.device().backend) add_job(owner, variant);
      }
      if (owner.jobs.empty()) cases_.pop_back();
    }
  }
}

void Wave::add_job(CaseJobs& owner, const Variant& variant) {
  Candidate& probed = probed_.try_emplace({owner.family, variant}, Candidate{variant}).first->second;
  const Range range = input_range(owner.planned->c, variant.kernel->allowances);
  if (const std::optional<std::string> feature = rig_.missing_feature(*variant.kernel)) {
    mark_skipped(probed, "feature", "the device lacks " + *feature);
  } else if (range.low > range.high) {
    mark_skipped(probed, "range", "the case's range lies outside the kernel's");
  }
  owner.jobs.push_back({probed, &probed});
}

std::vector<ProbeTask> Wave::probe_tasks(const Work& work) {
  std::map<std::pair<std::size_t, const Manifest*>, Candidates> groups;
  for (const Selection& selection : work) {
    for (const Job* job : selection.jobs) {
      if (!job->probed->assessment.passing() || !probes_done_.insert(job->probed).second) continue;
      job->probed->assessment.probes = 0;
      groups[{selection.owner->family, job->probed->variant.kernel}].push_back(job->probed);
    }
  }
  std::vector<ProbeTask> tasks;
  for (const auto& [key, candidates] : groups) {
    for (Candidates& part : split(candidates, groups.size(), launch_lanes(rig_)))
      tasks.push_back({family_cases_[key.first], std::move(part)});
  }
  return tasks;
}

void Wave::probe(const Work& work, double weight) {
  const std::vector<ProbeTask> tasks = probe_tasks(work);
  std::set<BuildSpec> builds;
  for (const Selection& selection : work)
    collect_builds(selection.owner->planned->c, selection.candidates(), builds);
  in_parallel(tasks.size(), rig_.options().jobs, [&](std::size_t index, std::size_t /*lane*/) {
    std::set<BuildSpec> own;
    collect_builds(tasks[index], own);
    const std::scoped_lock lock(mutex_);
    builds.merge(own);
  });
  rig_.build_all(builds, [&](double share) { observer_.advance("building", weight / 2 * share); });

  if (tasks.empty()) observer_.advance("probing", weight / 2);
  in_parallel(tasks.size(), launch_lanes(rig_), [&](std::size_t index, std::size_t lane) {
    Evaluator evaluator(rig_, lane, Purpose::probe);
    run_probes(evaluator, tasks[index]);
    if (rig_.options().exhaustive) run_value_sweeps(evaluator, tasks[index]);
    observer_.advance("probing", weight / 2 / static_cast<double>(tasks.size()));
  });
  in_parallel(sanitizer_ != nullptr ? tasks.size() : 0, rig_.options().jobs,
              [&](std::size_t index, std::size_t lane) {
                observer_.advance("sanitizing", 0);
                run_sanitizer(*sanitizer_, lane, tasks[index]);
              });
  if (!rig_.options().exhaustive) return;
  observer_.advance("checking 2 GiB", 0);
  for (const ProbeTask& task : tasks) {
    Evaluator evaluator(rig_, 0, Purpose::probe);
    run_huge_tensor(evaluator, task);
  }
  rig_.stop_workers();
}

void Wave::check(const Work& work, double weight) {
  double most_bytes = 1;
  for (const Selection& selection : work)
    most_bytes = std::max(most_bytes, Problem(selection.owner->planned->c).working_bytes());
  const std::size_t lanes = std::clamp<std::size_t>(
      static_cast<std::size_t>(physical_memory_bytes() / 2 / most_bytes), 1, launch_lanes(rig_));
  Work tasks;
  for (const Selection& selection : work) {
    for (std::vector<Job*>& part : split(selection.jobs, work.size(), lanes))
      tasks.push_back({selection.owner, std::move(part)});
  }
  in_parallel(tasks.size(), lanes, [&](std::size_t index, std::size_t lane) {
    const Selection& task = tasks[index];
    for (Job* job : task.jobs) job->candidate = *job->probed;
    Evaluator evaluator(rig_, lane, Purpose::check);
    check_case(evaluator, task.owner->planned->c, task.candidates());
    observer_.advance("checking", weight / static_cast<double>(tasks.size()));
    const std::scoped_lock lock(mutex_);
    for (Job* job : task.jobs) job->checked = true;
    if (!rig_.options().timed && std::ranges::all_of(task.owner->jobs, &Job::checked)) report(*task.owner);
  });
  if (most_bytes > kLargeWorkingBytes) rig_.stop_workers();
}

void Wave::time_job(Evaluator& evaluator, Job& job, const Trial& trial) {
  Timing timing;
  const Outcome outcome = evaluator.time(job.candidate, trial, timing);
  if (outcome.status != Status::pass) {
    job.candidate.assessment.status = outcome.status;
    job.candidate.assessment.fault = Fault{outcome.kind, "while it was timed, " + outcome.message};
    return;
  }
  // A strided convolution may leave most of its input unread, but no kernel can skip its output.
  const TensorSpec& output = trial.problem.first_output();
  const auto cost = static_cast<double>(timing.median);
  if (static_cast<double>(output.size() * traits(output.dtype).bytes) >
      kImpossibleShare * record_.copy_rate * cost) {
    job.timing_refused =
        fmt::format("the device reported {} ns, which is impossible for the bytes moved", timing.median);
    return;
  }
  timing.share = static_cast<double>(trial.problem.bytes()) / cost / record_.copy_rate;
  job.timing = std::move(timing);
}

void Wave::time(const Work& work, double weight) {
  // A count does not depend on what else runs.
  const std::size_t lanes = rig_.device().emulated() ? rig_.options().jobs : 1;
  if (Evaluator evaluator(rig_, 0, Purpose::time); record_.copy_rate == 0)
    measure_copy_rate(evaluator, record_);
  in_parallel(work.size(), lanes, [&](std::size_t index, std::size_t lane) {
    const Selection& selection = work[index];
    const Case& c = selection.owner->planned->c;
    Evaluator evaluator(rig_, lane, Purpose::time);
    for_each_subject(c, selection.candidates(), Kinds::first, false, [&](const Subject& subject) {
      const Trial trial = make_trial(subject.problem, {subject.kind, subject.allowances, rig_.options().seed,
                                                       !c.inputs.empty(), nullptr, true});
      for (Job* job : selection.jobs) {
        if (std::ranges::count(subject.candidates, &job->candidate) > 0) time_job(evaluator, *job, trial);
      }
    });
    observer_.advance("timing", weight / static_cast<double>(work.size()));
  });
}

Wave::Work Wave::unconfirmed_winners() {
  Work work;
  for (CaseJobs& owner : cases_) {
    Job* winner = nullptr;
    for (Job& job : owner.jobs) {
      // A variant that has since failed its probes as built alone has failed for every case.
      if (is_failure(job.probed->assessment.status) && job.candidate.assessment.passing())
        job = {*job.probed, job.probed, true};
      if (job.timing && (winner == nullptr || job.timing->standing() < winner->timing->standing()))
        winner = &job;
    }
    if (winner == nullptr || winner->candidate.assessment.built_alone) continue;
    winner->probed->alone = true;
    if (!std::exchange(winner->probed->assessment.built_alone, true)) probes_done_.erase(winner->probed);
    *winner = {*winner->probed, winner->probed};
    work.push_back({&owner, {winner}});
  }
  return work;
}

void Wave::report(CaseJobs& owner) {
  if (std::exchange(owner.reported, true)) return;
  std::vector<Result> results;
  for (Job& job : owner.jobs) {
    const bool awaits_timing = rig_.options().timed && job.candidate.assessment.passing() && !job.timing &&
                               job.timing_refused.empty();
    if (!job.checked || awaits_timing) continue;
    results.push_back({owner.planned->id + "/" + variant_id(job.candidate.variant), rig_.device().id,
                       &owner.planned->c, job.candidate.variant, job.candidate.assessment, job.timing,
                       job.timing_refused});
  }
  if (!results.empty()) observer_.finished(std::move(results));
}

void Wave::run() {
  Work work;
  double variants = 0;
  for (CaseJobs& owner : cases_) {
    Selection& selection = work.emplace_back(Selection{&owner, {}});
    for (Job& job : owner.jobs) selection.jobs.push_back(&job);
    variants += static_cast<double>(owner.jobs.size());
  }
  const auto report_all = [&] {
    for (CaseJobs& owner : cases_) report(owner);
  };
  const bool timed = rig_.options().timed;
  try {
    // After the first round, each case's best variant goes through again as built alone.
    for (; !work.empty(); work = timed ? unconfirmed_winners() : Work{}, variants = 0) {
      probe(work, variants * (timed ? 0.5 : 0.7));
      check(work, variants * 0.3);
      if (timed) time(work, variants * 0.2);
    }
  } catch (...) {
    report_all();
    throw;
  }
  report_all();
}

}  // namespace fuselab
