#pragma once

#include "harness/gate/gate.h"
#include "harness/gate/observer.h"
#include "harness/results/run_record.h"
#include "harness/spec/plan.h"

namespace fuselab {

DeviceRecord record_of(const Device& device);

// The case's variants of the device's back end. Those made for another type of device come last.
std::vector<Variant> variants_on(const PlannedCase& planned, const Device& device);
// Those of them for which the device has the features. The first is the default.
std::vector<Variant> usable_variants(const PlannedCase& planned, const Device& device);

// Candidates to check on one case.
struct CaseTask {
  const Case* c = nullptr;
  Candidates candidates;
};

// PoCL generates code anew for each local size, which takes far longer than checking and timing it. A
// search ranks candidates by the code that serves any local size. Other devices have only one kind.
enum class Code : std::uint8_t { exact, any_local_size };

// The steps that a run, a tuning and a graph are made of, on one device. Each uses all lanes, and none
// overlaps another, so that nothing else runs while a kernel is timed. `weight` is a step's share of
// the progress; its duration goes into the device's record.
class Stages {
 public:
  Stages(const Device& device, const EngineOptions& options, DeviceRecord& record, Observer& observer);

  Rig& rig() { return rig_; }
  Observer& observer() const { return observer_; }
  const DeviceRecord& record() const { return record_; }

  // Marks it skipped if the device lacks a feature, or if the case lies outside the kernel's range.
  void skip_if_unfit(Candidate& candidate, const Case& c) const;

  // Builds what both kinds of task will need.
  void build(const std::vector<ProbeTask>& probes, const std::vector<CaseTask>& cases, double weight);
  void probe(const std::vector<ProbeTask>& groups, double weight);
  // Runs `check` on parts of the tasks in parallel. It gets the position of the part's task too.
  using Check = std::function<void(Evaluator&, const CaseTask& part, std::size_t task)>;
  void check(const std::vector<CaseTask>& tasks, double weight, const Check& check, Code code = Code::exact);
  // Runs `measure` for each index: one after the other, unless costs are counts.
  void time(std::size_t count, double weight, const std::function<void(Evaluator&, std::size_t)>& measure,
            Code code = Code::exact);

  // Visits the test vectors that candidates are timed on.
  void for_each_timed_vector(
      const Case& c, const Candidates& candidates,
      const std::function<void(const InputGroup&, const std::shared_ptr<const TestVector>&)>& visit);
  // Within time(): adds samples to `timing`. Empties it if the candidate fails now, or if the time is
  // impossible; its assessment then says so. Gives the median of the new samples.
  std::int64_t add_turn(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
                        const Sampler& sampler, std::optional<Timing>& timing) const;

 private:
  class Stopwatch;

  std::size_t launch_lanes() const;
  Purpose timing_purpose(Code code) const;
  void measure_copy_rate();

  Rig rig_;
  std::unique_ptr<Rig> sanitizer_;
  DeviceRecord& record_;
  Observer& observer_;
};

}  // namespace fuselab
