#pragma once

#include "harness/model/graph.h"

namespace fuselab {

// Two nodes that a rule applies to.
struct NodePair {
  std::string rule;
  std::string producer;
  std::string consumer;
  // Why they did not fuse; empty if they did.
  std::string reason{};
};

struct Fusion {
  // It has the model's values under the same ids, and further constants.
  Graph graph;
  std::vector<NodePair> fused;
  std::vector<NodePair> refused;
};

// Why the target should not run `fused` in place of `parts`; nothing if it should.
using Objection =
    std::function<std::optional<std::string>(const Case& fused, const std::vector<const Node*>& parts)>;

// Applies every rule until none has more to do.
Fusion fuse(const Graph& model, const Objection& objection);

}  // namespace fuselab
