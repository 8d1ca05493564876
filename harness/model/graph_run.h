#pragma once

#include "harness/model/node_runner.h"

namespace fuselab {

// What became of one node of the fused graph.
struct NodeReport {
  // "device", "host" for a host operator, or why it ran on the reference.
  std::string where;
  std::optional<Variant> variant{};
  std::string variant_id{};
  TableMatch table{};
  // On the device: of the node, and of the model's own nodes that it stands for.
  std::optional<double> cost{};
  std::optional<double> unfused_cost{};
  bool failed = false;
  // Of the default variant, where a table has chosen.
  std::optional<double> default_cost{};
  bool falls_back = false;
};

// Fused and unfused. A node whose parts were not all timed counts as fused in both.
std::array<double, 2> total_costs(const std::vector<NodeReport>& reports);

// Runs a fused graph on a device, and holds it to the model on the reference.
class GraphRun {
 public:
  struct Hooks {
    std::function<bool(const Node& of_model)> falls_back;
    // Comes before the failure is recorded.
    std::function<void(const Node&, const Variant&, const TestVector&)> kernel_failed;
  };

  // `inputs` has a tensor for each of the graph's inputs and constants.
  GraphRun(std::string name, const Graph& model, const Graph& fused, Tensors inputs, NodeRunner& runner,
           Hooks hooks);

  // Each node on the reference's own inputs.
  void check_nodes();
  // Each node on what the ones before it have computed.
  void check_end_to_end();

  const std::vector<NodeReport>& reports() const { return reports_; }
  const Tensors& truth() const { return truth_; }
  // Null for what was not computed.
  const Tensors& actual() const { return actual_; }

 private:
  bool falls_back(const Node& node) const;
  void check_node(const Node& node, NodeReport& report);
  std::optional<Job> check_on_device(const Node& node, const std::shared_ptr<const TestVector>& test,
                                     bool is_fused);
  // Of something other than a kernel: a fusion, or one of the graph's outputs.
  void record_verdict(const std::string& subject, const std::string& name, const Value& value,
                      const std::optional<std::string>& fault, const ErrorSummary& error = {});
  void judge_output(std::size_t output, const Expected& expected, const std::optional<std::string>& obstacle);

  const Graph& model_;
  const Graph& fused_;
  Tensors inputs_;
  Tensors truth_;
  Tensors actual_;
  NodeRunner& runner_;
  std::string name_;
  Hooks hooks_;
  std::vector<NodeReport> reports_;
};

}  // namespace fuselab
