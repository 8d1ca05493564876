#pragma once

#include "harness/model/import/tflite_tensor.h"

namespace fuselab {

// One node of a TFLite model while it is translated. Its functions throw CaseError.
struct TfliteNode {
  const tflite::Node& source;
  ValueIds inputs;
  // As the model declares them. An extent that follows from the graph's inputs is -1.
  std::vector<Value> outputs;
  GraphBuilder& builder;
  // Of the constants that have one.
  const std::map<ValueId, Scaling>& scalings;
  // fuselab has no 8-bit form of it, so it works on the real numbers that its inputs stand for.
  bool in_floats = false;

  bool has(std::size_t index) const { return index < inputs.size() && inputs[index] != kAbsent; }
  ValueId stored_input(std::size_t index) const;
  Shape shape(std::size_t index = 0) const { return builder[stored_input(index)].shape; }
  // Throws CaseError unless it has four axes.
  Image image(std::size_t index) const;
  // Floats if it has a scale for each position along an axis other than `axis`, and always with `in_floats`.
  ValueId input(std::size_t index = 0, std::optional<std::int64_t> axis = std::nullopt) const;
  ValueId optional_input(std::size_t index) const { return has(index) ? input(index, 0) : kAbsent; }
  ValueIds all_inputs() const;
  // Throws UnknownForm unless the input is a constant.
  Shape wholes(std::size_t index) const;
  std::int64_t whole(std::size_t index) const;
  // The type and the quantization of what it computes.
  Value result() const;
};

template <typename Options>
const Options& required_options(const Options* options) {
  if (options == nullptr) reject("its options are missing");
  return *options;
}

// The numbers, and the lists of numbers, among a custom operator's options. Those are mostly a FlexBuffers
// map.
Json custom_attributes(const tflite::Node& node);
Shape positive_pair(const char* what, std::int64_t height, std::int64_t width);
// A transposed convolution of an image, weights and a bias, to this height and width.
ValueId upsample(TfliteNode& node, const ValueIds& inputs, const Shape& stride, bool is_same,
                 const Shape& extents);
// The value after a fused activation.
ValueId with_fused(TfliteNode& node, ValueId value, tflite::Fused fused);

// Each adds what the node stands for, and gives its outputs.
using TfliteTranslation = std::function<ValueIds(TfliteNode&)>;
using TfliteTranslations = std::map<std::string, TfliteTranslation>;
TfliteTranslations tflite_operators();
TfliteTranslations tflite_moves();
TfliteTranslations mediapipe_operators();

}  // namespace fuselab
