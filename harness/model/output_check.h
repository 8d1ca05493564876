#pragma once

#include "harness/model/host_evaluation.h"

namespace fuselab {

// How far each of the graph's outputs may lie from the reference's. Worst cases, multiplied through fifty
// layers, would allow anything. So the reference runs again with every node's result moved by its whole
// bound, each element in a random direction, and an output may be off by twice the most that this moves
// any of its elements. `inputs` has the graph's inputs and constants.
Reals output_bounds(const Graph& graph, const Tensors& inputs, const Tensors& truth,
                    const std::function<Allowances(const Node&)>& allowances_of, std::uint64_t seed);

// An element that is not a finite number in the reference may be anything.
Expected expected_output(const Tensor& truth, double bound);

}  // namespace fuselab
