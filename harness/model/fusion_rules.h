#pragma once

#include "harness/model/fusion.h"

namespace fuselab {

// What a rule would put in place of some nodes.
struct Merger {
  // Their positions, in order.
  std::vector<std::size_t> parts;
  Node node;
  // The part whose position it takes.
  std::size_t place = 0;
};

// A rule is tried on each edge from a node's first output. Where it is not about such a pair it gives
// nothing, and where merging would be unsound it throws Refusal. It may add constants to the graph.
struct FusionRule {
  std::string_view name;
  std::optional<Merger> (*apply)(Graph& graph, const Uses& uses, std::size_t producer, std::size_t consumer);
};

// The rules for what exporters write out in steps. The consumer is the last step.
std::optional<Merger> activation_in_steps(Graph& graph, const Uses& uses, std::size_t producer,
                                          std::size_t consumer);
std::optional<Merger> layer_norm_in_steps(Graph& graph, const Uses& uses, std::size_t producer,
                                          std::size_t consumer);

// In the order in which they are tried.
const std::vector<FusionRule>& fusion_rules();

}  // namespace fuselab
