#pragma once

#include <onnx/onnx_pb.h>

#include "harness/model/import/import.h"

namespace fuselab {

// Doubles count as f32, 64-bit integers as s32 and booleans as u8: models use those for sizes and bounds.
// Throws CaseError for any other that fuselab lacks.
DType onnx_dtype(std::int32_t type);

// Its values may be in the model, or in a file in the model's folder, which is then added to `files`.
// Throws CaseError.
Value onnx_constant(const onnx::TensorProto& proto, const Path& model, Names& files);

}  // namespace fuselab
