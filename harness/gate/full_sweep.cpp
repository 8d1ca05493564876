#include "harness/gate/full_sweep.h"

namespace fuselab {
namespace {

// Enough for batches and for every lane, and few enough that results come steadily.
constexpr std::size_t kVariantsPerLane = 96;
constexpr TimingPolicy kSweepTiming{.turns = 15, .warm_ups = 2};

// Some probe groups, whose jobs go through each step together.
class FullSweep {
 public:
  FullSweep(DeviceRunner& runner, const std::vector<ProbeGroup>& groups, const TableMatches& table)
      : runner_(runner) {
    runner.use_probe_groups(groups);
    for (const ProbeGroup& group : groups) {
      for (const PlannedCase* planned : group) add_jobs(*planned, table);
    }
  }

  void run() {
    const bool is_timed = runner_.options().timed;
    auto weight = static_cast<double>(jobs_.size());
    // After the first round, each case's best variant goes through again as built alone.
    do {
      runner_.gate(jobs_where(jobs_, [](const Job& job) { return !job.gated; }),
                   weight * (is_timed ? 0.8 : 1));
      const Jobs untimed = jobs_where(jobs_, [&](const Job& job) {
        return is_timed && !job.assessment().timing && job.assessment().timing_refused.empty();
      });
      runner_.time(untimed, kSweepTiming, Code::exact, is_timed ? weight * 0.2 : 0,
                   [&](const Jobs& timed) { runner_.record(timed); });
      weight = 0;
    } while (reopen_unconfirmed_winners());
    for (const Jobs& of_case : cases_) {
      const PlannedCase& planned = *of_case.front()->planned;
      runner_.progress().case_done(planned.id, runner_.results_of(planned));
    }
  }

 private:
  void add_jobs(const PlannedCase& planned, const TableMatches& table) {
    Jobs of_case;
    const auto chosen = table.find(planned.id);
    bool has_default = chosen != table.end();
    for (const Variant& variant : variants_on(planned, runner_.device())) {
      const Job fresh = runner_.job_for(planned, variant);
      const std::optional<Job> recorded = runner_.recorded_job(planned, variant);
      Job& job = *of_case.emplace_back(&jobs_.emplace_back(recorded.value_or(fresh)));
      job.gated = recorded.has_value();
      job.is_default = fresh.assessment().passing() && !std::exchange(has_default, true);
      if (chosen != table.end()) job.table = chosen->second;
    }
    if (!of_case.empty()) cases_.push_back(std::move(of_case));
  }

  bool reopen_unconfirmed_winners() {
    for (Job& job : jobs_) runner_.follow_probes(job);
    bool any = false;
    for (const Jobs& of_case : cases_) {
      const Jobs ranked = runner_.ranking(of_case);
      if (ranked.empty() || ranked.front()->assessment().built_alone) continue;
      ranked.front()->candidate = {ranked.front()->variant(), true};
      ranked.front()->gated = false;
      any = true;
    }
    return any;
  }

  DeviceRunner& runner_;
  std::deque<Job> jobs_;
  std::vector<Jobs> cases_;
};

}  // namespace

void run_full_sweep(const Plan& plan, DeviceRunner& runner, const TableMatches& table) {
  const std::vector<ProbeGroup> groups = probe_groups_of(plan);
  for (auto begin = groups.begin(), end = begin; begin != groups.end(); begin = end) {
    for (std::size_t variants = 0; end != groups.end() && variants < kVariantsPerLane * runner.options().jobs;
         ++end) {
      for (const PlannedCase* planned : *end) variants += count_variants(*planned, runner.device().backend);
    }
    FullSweep(runner, {begin, end}, table).run();
  }
}

}  // namespace fuselab
