#pragma once

#include <onnx/onnx_pb.h>

#include "harness/model/import/import.h"

namespace fuselab {

// Throws CaseError for a type that fuselab lacks.
const NumberType& onnx_type(std::int64_t number);
inline Value typed_value(std::string name, Shape shape, const NumberType& type) {
  return {std::move(name), std::move(shape), type.stored, {}, {}, &type};
}

// Its values may be in the model, or in a file in the model's folder, which is then added to `files`.
// Throws CaseError.
Value onnx_constant(const onnx::TensorProto& proto, const Path& model, Names& files);

}  // namespace fuselab
