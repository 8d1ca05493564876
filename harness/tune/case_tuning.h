#pragma once

#include "harness/gate/device_runner.h"

namespace fuselab {

// The search for one case's winner on one device: the variants that have been tried, and the finals.
class CaseTuning {
 public:
  // The first variant is the default. It starts with what the store has.
  CaseTuning(DeviceRunner& runner, const PlannedCase& planned, std::vector<Variant> variants);

  const std::vector<Variant>& variants() const { return variants_; }
  const PlannedCase& planned() const { return planned_; }
  // Those that have been tried, by their position among the variants.
  std::map<std::size_t, Job>& tried() { return tried_; }
  Jobs ranking();

  // Checks each of these on one set of inputs, and times those that pass.
  void screen(const std::vector<std::size_t>& positions);

  // Measures the best again, puts the best of those and the default through the whole gate, and records the
  // winner: the default, unless the other is significantly faster. Null if nothing passes.
  const Job* hold_finals();

 private:
  bool is_counted() const { return runner_.device_record().emulated; }
  // Gives each as many turns as `turns` in all. A job's first turn replaces the timing that it had.
  void time(const Jobs& jobs, std::size_t turns);
  Jobs rank_finalists();
  Job* first_to_pass(const Jobs& order, Job* default_variant);
  Ratio compare_with_default(Job& default_variant, Job& challenger);
  const Job* mark_winner(Job& winner, TuningVerdict verdict, const std::optional<Ratio>& gain);

  DeviceRunner& runner_;
  const PlannedCase& planned_;
  std::vector<Variant> variants_;
  std::map<std::size_t, Job> tried_;
  std::int64_t best_median_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace fuselab
