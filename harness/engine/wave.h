#pragma once

#include "harness/engine/gate.h"
#include "harness/plan/plan.h"

namespace fuselab {

// Hears of a run as it goes, from any thread.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // `variants` is work done, in variants that have been through every stage.
  virtual void advance(std::string_view stage, double variants) = 0;
  // All the results of one case on one device, or those that were finished at an interruption.
  virtual void finished(std::vector<Result> results) = 0;
};

// The cases that share their probes, those that the filter has taken included.
using Family = std::vector<const PlannedCase*>;

// Takes some families through building, probing, checking and timing. The stages do not overlap, so
// that nothing else runs while a kernel is timed.
class Wave {
 public:
  // `sanitizer` may be null.
  Wave(Rig& rig, Rig* sanitizer, DeviceRecord& record, Observer& observer,
       const std::vector<Family>& families);

  void run();

 private:
  struct Job {
    Candidate candidate;
    // The same variant as the family's probes left it.
    Candidate* probed = nullptr;
    bool checked = false;
    std::optional<Timing> timing{};
    std::string timing_refused{};
  };
  struct CaseJobs {
    const PlannedCase* planned = nullptr;
    std::size_t family = 0;
    std::deque<Job> jobs{};
    bool reported = false;
  };
  // Some jobs of one case.
  struct Selection {
    CaseJobs* owner = nullptr;
    std::vector<Job*> jobs;

    Candidates candidates() const;
  };
  using Work = std::vector<Selection>;

  void add_job(CaseJobs& owner, const Variant& variant);
  std::vector<ProbeTask> probe_tasks(const Work& work);
  void probe(const Work& work, double weight);
  void check(const Work& work, double weight);
  void time(const Work& work, double weight);
  void time_job(Evaluator& evaluator, Job& job, const Trial& trial);
  Work unconfirmed_winners();
  void report(CaseJobs& owner);

  Rig& rig_;
  Rig* sanitizer_;
  DeviceRecord& record_;
  Observer& observer_;
  std::vector<std::vector<const Case*>> family_cases_;
  std::map<std::pair<std::size_t, Variant>, Candidate> probed_;
  // Those whose probes have run on the build that they now stand for.
  std::set<const Candidate*> probes_done_;
  std::deque<CaseJobs> cases_;
  std::mutex mutex_;
};

}  // namespace fuselab
