#pragma once

#include "harness/model/graph.h"

namespace fuselab {

// Whether a node should have the `other` case, which is its own in the other layout. `is_usual` says what
// follows without regard to the kernels: convolutions go to NHWC, and other nodes follow their inputs.
using LayoutPreference = std::function<bool(const Case& own, const Case& other, bool is_usual)>;

// Puts transposes around each node that changes its layout, and drops those that cancel. The graph's inputs
// and outputs stay as they are.
void choose_layouts(Graph& graph, const LayoutPreference& prefers_other);

}  // namespace fuselab
