#pragma once

#include "harness/gate/full_sweep.h"
#include "harness/run/commands.h"
#include "harness/spec/config.h"
#include "harness/tune/table.h"

namespace fuselab {

// What a request asks to have run: its configs' variants, less those that the filter, a table and the choice
// of a shard take away.
class Selection {
 public:
  explicit Selection(const RunRequest& request);

  const std::string& name() const { return configs_.front().name; }
  // With the names of shipped configs replaced by their files.
  const Names& config_files() const { return files_; }
  const Table& table() const { return table_; }
  // Those that the request names, or else one for each back end that has work.
  const Names& device_ids() const { return device_ids_; }
  // Those that have a variant in the plan.
  std::set<const Manifest*> kernels() const;
  // To `tune`, a table only says where to start.
  bool follows_table() const { return !request_.table.empty() && request_.command != RunKind::tune; }

  // Completes the selection. Gives what the run must check; a shard keeps that for `merge` instead.
  std::vector<CoverageRequirement> narrow(const std::vector<Device>& devices, RunRecord& run,
                                          Progress& progress);

  // On any device, and on one.
  const Plan& plan() const { return plan_; }
  const Plan& plan_for(std::size_t device) const {
    return follows_table() ? table_plans_[device].first : plan_;
  }
  TableMatches matches_for(std::size_t device) const {
    return follows_table() ? table_plans_[device].second : TableMatches{};
  }

 private:
  void choose_from_table(const Device& device, Progress& progress);
  std::vector<CoverageRequirement> requirements(const std::vector<Device>& devices) const;
  void keep_own_shard(Shard& shard);

  const RunRequest& request_;
  std::optional<Shard> shard_;
  Names files_;
  Table table_;
  std::vector<Config> configs_;
  Plan plan_;
  Names device_ids_;
  std::vector<std::pair<Plan, TableMatches>> table_plans_;
};

// Why a case has no variant at all.
std::string describe_unclaimed(const PlannedCase& planned);

}  // namespace fuselab
