#pragma once

#include "harness/model/graph.h"

namespace fuselab {

// ONNX spells an 8-bit node as a float one between DequantizeLinear and QuantizeLinear. This puts the 8-bit
// node in their place, wherever fuselab has one. A clamp may lie before the QuantizeLinear. A host operator
// in such a place, as a pool or a reshape may be, takes and gives the 8-bit values too.
void quantize_nodes(Graph& graph);

}  // namespace fuselab
