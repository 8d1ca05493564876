#pragma once

#include "harness/model/import/graph_builder.h"

namespace fuselab {

// Adds a node that an operator file stands for. Its inputs and outputs are the file's, in their order. A
// field comes from the attribute of its name, and so may an axis; the other axes follow from the tensors'
// shapes. `outputs` has what the model says of each output, if anything. Throws CaseError.
ValueIds add_operator_file_node(GraphBuilder& builder, const Operator& op, const ValueIds& inputs,
                                const JsonNode& attributes, const std::vector<std::optional<Value>>& outputs);

}  // namespace fuselab
