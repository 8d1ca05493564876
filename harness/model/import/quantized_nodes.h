#pragma once

#include "harness/model/graph.h"

namespace fuselab {

// Float constants that were 8-bit values in the model, with the type and the quantization that those had.
using DequantizedConstants = std::map<ValueId, std::pair<DType, Quantization>>;

// ONNX spells an 8-bit node as a float one between DequantizeLinear and QuantizeLinear. This puts the 8-bit
// node in their place, wherever fuselab has one. A clamp may lie before the QuantizeLinear.
void quantize_nodes(Graph& graph, const DequantizedConstants& dequantized);

}  // namespace fuselab
