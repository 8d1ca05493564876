#pragma once

#include "harness/gate/device_runner.h"
#include "harness/model/host_evaluation.h"
#include "harness/model/target.h"
#include "harness/tune/lookup.h"

namespace fuselab {

// Runs single nodes on a device. Each case is timed once.
class NodeRunner {
 public:
  NodeRunner(DeviceRunner& runner, Target& target, const Table& table)
      : runner_(runner), target_(target), table_(table, runner.device_record()) {}

  DeviceRunner& device_runner() const { return runner_; }

  void build(const std::vector<const Node*>& nodes);

  // Checks the node on these tensors with the first variant that can take them, and times it. `plain` is its
  // test vector without allowances. If none can, the first is skipped; nothing if no kernel claims the case.
  // Where the tensors leave results without a bound, or make them all alike, drawn inputs are checked too.
  std::optional<Job> check(const Node& node, const Tensors& tensors,
                           const std::shared_ptr<const TestVector>& plain);
  std::optional<Timing> timing_of(const Case& c) const;
  // What the node would cost without a table; nothing if that variant fails. `chosen` has been checked and
  // timed.
  std::optional<double> default_cost(const Job& chosen, const Node& node, const Tensors& tensors,
                                     const std::shared_ptr<const TestVector>& plain);

  // Stores whatever the variant computes. Says what went wrong if it computes nothing, or breaks other rules.
  std::optional<std::string> run(const Node& node, const Variant& variant, Tensors& tensors);

 private:
  Job job_for(const Case& c, const TableChoice& choice);
  // With the first of them that is not skipped, or else the first.
  std::optional<Job> screen_first(const std::vector<TableChoice>& choices, const Node& node,
                                  const Tensors& tensors, const std::shared_ptr<const TestVector>& plain);
  // The table's choice, and then the others.
  const std::vector<TableChoice>& choices_for(const Case& c);

  DeviceRunner& runner_;
  Target& target_;
  TableLookup table_;
  // By the case's id.
  std::map<std::string, std::vector<TableChoice>> choices_;
  std::map<std::string, std::pair<Variant, std::optional<Timing>>> timings_;
  std::map<std::string, std::optional<double>> default_costs_;
};

}  // namespace fuselab
