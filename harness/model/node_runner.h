#pragma once

#include "harness/gate/stages.h"
#include "harness/model/host_evaluation.h"
#include "harness/model/target.h"

namespace fuselab {

// Runs single nodes on a device. Each case has one variant, and is timed once.
class NodeRunner {
 public:
  NodeRunner(Stages& stages, Target& target, const Table& table)
      : stages_(stages), target_(target), table_(table, stages.record()) {}

  // Null if no kernel takes the case, or if the device has turned out to refuse all that do.
  const TableChoice* choice_for(const Case& c);
  void build(const std::vector<const Node*>& nodes);

  struct Checked {
    Candidate candidate;
    std::optional<Timing> timing{};
  };
  // Checks the node on these tensors, and times it. `plain` is its test vector without allowances. Nothing if
  // it has no kernel.
  std::optional<Checked> check(const Node& node, const Tensors& tensors, const TestVector& plain);
  std::optional<Timing> timing_of(const Case& c) const;

  // Stores whatever the kernel computes. Says what went wrong if it computes nothing, or breaks other rules.
  std::optional<std::string> run(const Node& node, Tensors& tensors);

 private:
  Stages& stages_;
  Target& target_;
  TableLookup table_;
  // By the case's id: the variants still to try, the one in use first.
  std::map<std::string, std::deque<TableChoice>> choices_;
  std::map<std::string, std::optional<Timing>> timings_;
};

}  // namespace fuselab
