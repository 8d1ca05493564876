#pragma once

#include <tflite_generated.h>

#include "harness/model/import/graph_builder.h"

// The tensors of a TFLite model whose FlatBuffer has been verified. These throw CaseError.
namespace fuselab {

// A list that is left out is empty.
template <typename Number>
Shape wholes_of(const flatbuffers::Vector<Number>* list) {
  return list != nullptr ? Shape(list->begin(), list->end()) : Shape{};
}

// Without its values. Throws UnknownForm for a type that fuselab lacks.
Value tflite_value(const tflite::Tensor& tensor, std::string name);
// Nothing if it is no quantized tensor.
std::optional<Scaling> tflite_scaling(const tflite::Tensor& tensor);
// From the bytes of its buffer. A sparse tensor becomes a dense one.
Tensor tflite_constant(const tflite::Tensor& tensor, const Value& value, std::string_view bytes);

}  // namespace fuselab
