#pragma once

#include "harness/model/host_evaluation.h"

namespace fuselab {

// Holds a fused node's reference, in `fused`, to that of the model's nodes that it stands for. `truth` has
// the model's own values. The two may differ by the fused node's bound, and by what the roundings between
// the model's nodes do to the result. Says where they differ by more; nothing if nowhere.
std::optional<std::string> disprove_fusion(const Node& node, const TestVector& fused, const Graph& model,
                                           const Tensors& truth);

}  // namespace fuselab
