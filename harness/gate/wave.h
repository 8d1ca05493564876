#pragma once

#include "harness/gate/stages.h"
#include "harness/spec/shape_condition.h"

namespace fuselab {

// The cases that share their probes, those that the filter has taken included.
using ProbeGroup = std::vector<const PlannedCase*>;

// Takes every variant of some probe groups through building, probing, checking and timing.
class Wave {
 public:
  Wave(Stages& stages, const std::vector<ProbeGroup>& families);

  void run();

 private:
  struct Job : Candidate {
    // The same variant as the probe group's probes left it.
    Candidate* probed = nullptr;
    bool checked = false;
    std::optional<Timing> timing{};
  };
  struct CaseJobs {
    const PlannedCase* planned = nullptr;
    std::size_t family = 0;
    std::deque<Job> jobs{};
    const Job* usual = nullptr;
  };
  // Some jobs of one case.
  struct Selection {
    CaseJobs* owner = nullptr;
    Candidates jobs;
  };
  using Work = std::vector<Selection>;

  static Job& job_of(Candidate* candidate) { return static_cast<Job&>(*candidate); }
  void add_job(CaseJobs& owner, const Variant& variant);
  Work select(const std::function<bool(const Job&)>& wanted);
  bool awaits_timing(const Job& job) const;
  void check(const Work& work, double weight);
  void take_turns(Evaluator& evaluator, std::span<const Selection> some);
  void time(const Work& work, double weight);
  void reopen_unconfirmed_winners();
  void record(const CaseJobs& owner, const Candidates& jobs) const;

  Stages& stages_;
  std::vector<std::vector<const Case*>> family_cases_;
  std::map<std::pair<std::size_t, Variant>, Candidate> probed_;
  // Those whose probes have run on the build that they now stand for.
  std::set<const Candidate*> probes_done_;
  std::deque<CaseJobs> cases_;
};

}  // namespace fuselab
