#pragma once

#include <mutex>

#include "harness/gate/cpu_driver.h"
#include "harness/gate/device_variants.h"
#include "harness/gate/gate.h"
#include "harness/gate/large_probes.h"
#include "harness/gate/progress.h"
#include "harness/gate/tracer.h"
#include "harness/gate/verdict_cache.h"
#include "harness/results/result_store.h"

namespace fuselab {

// One variant on one case, on its way to a result.
struct Job {
  const PlannedCase* planned = nullptr;
  Candidate candidate;
  // It has been through the whole gate.
  bool gated = false;
  // What that verdict is kept under.
  std::string verdict_key{};
  // What it is screened and timed on. It is drawn when first needed, unless it is given.
  std::shared_ptr<const TestVector> test{};
  // If this is set before screening, it gets what the kernel has computed.
  std::vector<Tensor>* outputs = nullptr;
  // The cost of each of its turns.
  Samples turns{};

  // These go into its result.
  bool is_default = false;
  std::optional<Tuning> won{};
  std::optional<TableMatch> table{};

  const Variant& variant() const { return candidate.variant; }
  Assessment& assessment() { return candidate.assessment; }
  const Assessment& assessment() const { return candidate.assessment; }
};

using Jobs = std::vector<Job*>;

// PoCL generates code anew for each local size, which takes far longer than checking and timing it. A
// search ranks candidates by the code that serves any local size. Other devices have only one kind.
enum class Code : std::uint8_t { exact, any_local_size };

// The cases that share their probes, those that a filter has taken included.
using ProbeGroup = std::vector<const PlannedCase*>;
std::vector<ProbeGroup> probe_groups_of(const Plan& plan);

// Builds, checks and times jobs on one device; `check`, `run`, `tune` and `graph` only decide which. Each
// step uses all lanes, and none overlaps another, so that nothing else runs while a kernel is timed. A
// `weight` is a step's share of the progress. Steps throw Interrupted or DeviceError.
class DeviceRunner {
 public:
  DeviceRunner(const Device& device, const RunnerOptions& options, DeviceRecord& record, ResultStore& store,
               Progress& progress);

  const Device& device() const { return pool_.device(); }
  const RunnerOptions& options() const { return pool_.options(); }
  const DeviceRecord& device_record() const { return record_; }
  Progress& progress() const { return progress_; }

  // It is skipped if the device lacks a feature, or if the case lies outside the kernel's range.
  Job job_for(const PlannedCase& planned, const Variant& variant) const;
  // As the store has it, perhaps from the run that is being resumed; nothing if it has no such result.
  std::optional<Job> recorded_job(const PlannedCase& planned, const Variant& variant) const;
  // What such a job is screened or timed on. Any thread may call this.
  std::shared_ptr<const TestVector> test_vector_for(const Job& job, bool inputs_only);

  // The other steps build what they lack, but many builds at once are faster.
  void build(const Jobs& jobs);
  // Checks each on one test vector.
  void screen(const Jobs& jobs, Code code);

  // From now on, gate() takes jobs of these groups. A variant meets a group's probes once.
  void use_probe_groups(const std::vector<ProbeGroup>& groups);
  // The probes, then every kind of input on the case, or else the verdict of an earlier run. Records each job
  // as it ends.
  void gate(const Jobs& all, double weight);
  // Fails and records the job if its variant has failed the probes since the job passed them.
  void follow_probes(Job& job);

  // Adds turns to the timings of those that pass. `on_timed` hears of each share of them that is done.
  void time(const Jobs& jobs, TimingPolicy policy, Code code, double weight = 0,
            const std::function<void(const Jobs&)>& on_timed = nullptr);

  // Whether it has a timing, and its variant has failed on no case.
  bool may_win(const Job& job) const;
  // Those that may win, the best first.
  Jobs ranking(Jobs jobs) const;

  Result result_of(const Job& job) const;
  void record(const Jobs& jobs);
  void record(Result result);
  std::vector<const Result*> results_of(const PlannedCase& planned) const {
    return store_.of_case(record_.id, planned.id);
  }

 private:
  struct ProbeState {
    std::vector<const Case*> cases;
    // A hash of those cases.
    std::string identity;
    std::map<Variant, Candidate> probed;
    // For a variant with wrong values, the allowance with which it would pass. That is sought once.
    std::map<Variant, std::pair<std::once_flag, std::string>> advice;
  };

  // Adds its duration to the device's record.
  void run_stage(const char* stage, const std::function<void()>& work);
  std::size_t launch_lanes() const;
  // Null if the device needs none, or this machine has none. Any thread may call this.
  CpuDriver* cpu_driver();
  VariantRecord variant_record(const Job& job) const;

  // Gives the jobs that have no verdict to reuse, and records the others.
  Jobs reuse_verdicts(const Jobs& jobs);
  void build(const Jobs& jobs, const std::vector<ProbeTask>& probes, double weight);
  void probe(const std::vector<ProbeTask>& tasks, double weight);
  void probe(const ProbeTask& task, std::size_t lane);
  // Runs `check` in parallel on parts of the jobs, each part of one case.
  void check(const Jobs& jobs, Code code, double weight,
             const std::function<void(Evaluator&, const Jobs&)>& check);

  // Says of a pass that its contract allows nothing, and of wrong values with what allowance they would pass.
  void note_accuracy(Evaluator& evaluator, Job& job);

  void measure_copy_rate();
  void take_turns(Evaluator& evaluator, const Jobs& jobs, TimingPolicy policy);
  std::int64_t take_turn(Evaluator& evaluator, Job& job, const TestVector& test,
                         const Sampler& sampler) const;

  // The pool keeps programs of its manifests.
  LargeProbes large_probes_;
  WorkerPool pool_;
  std::unique_ptr<WorkerPool> sanitizer_;
  Tracer tracer_;
  std::once_flag cpu_driver_sought_;
  std::unique_ptr<CpuDriver> cpu_driver_;
  std::optional<VerdictCache> verdicts_;
  DeviceRecord& record_;
  ResultStore& store_;
  Progress& progress_;
  std::map<const PlannedCase*, std::shared_ptr<ProbeState>> probes_;
};

// Pointers to the jobs that are wanted.
Jobs jobs_where(auto&& jobs, const std::predicate<const Job&> auto& is_wanted) {
  Jobs wanted;
  for (Job& job : jobs) {
    if (is_wanted(job)) wanted.push_back(&job);
  }
  return wanted;
}

}  // namespace fuselab
