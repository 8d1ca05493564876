#pragma once

#include "harness/gate/test_vector.h"
#include "harness/model/graph.h"

namespace fuselab {

// A tensor for each value that has one so far, by the value's id.
using Tensors = std::vector<std::shared_ptr<const Tensor>>;

Tensors constants_of(const Graph& graph);

// An operator's node on these tensors. With `inputs_only`, it has no expected values.
TestVector test_vector_of(const Node& node, const Tensors& tensors, const Allowances& allowances,
                          bool inputs_only = false);

// The values that stand for what is expected.
Tensor canonical_tensor(const Expected& expected);
void store_outputs(const Node& node, const TestVector& test, Tensors& tensors);

// Makes constants of the outputs of a node whose inputs are constants. Only a host operator that just moves
// elements may have inputs with `exact` values.
void fold_constants(const Node& node, Graph& graph);

// Runs a host operator, or an operator on the reference. Like `test_vector_of`, it throws InputError if the
// node's guard refuses the inputs. The outputs of an unknown operator are left as they are.
void evaluate_on_host(const Node& node, const Graph& graph, Tensors& tensors);

}  // namespace fuselab
