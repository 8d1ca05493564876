#pragma once

#include "harness/model/graph_run.h"

namespace fuselab {

// The "graph" member of a results file. `reports` is empty, or cut short, if the graph was not run to its
// end.
Json graph_json(const Graph& model, const Fusion& fusion, const std::vector<NodeReport>& reports,
                bool counted);

// For Graphviz: the model's nodes, with a box around those that became one, and each refusal on its edge.
std::string graph_dot(const Graph& model, const Fusion& fusion);

// Such as "Conv + BatchNormalization + Relu".
std::string types_of(const Node& fused, const Graph& model);

}  // namespace fuselab
