#pragma once

#include "harness/model/graph_run.h"

namespace fuselab {

// What fused, and for each pair that did not, why.
void print_fusion(const Graph& model, const Fusion& fusion);

// Where each node ran and what it cost, fused beside unfused.
void print_nodes(const Graph& model, const Graph& fused, const std::vector<NodeReport>& reports,
                 bool counted);

}  // namespace fuselab
