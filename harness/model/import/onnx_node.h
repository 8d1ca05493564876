#pragma once

#include "harness/model/import/graph_builder.h"
#include "harness/model/import/onnx_tensor.h"
#include "harness/model/import/quantized_nodes.h"

namespace fuselab {

// The operator is known, but not in this form.
class UnknownForm : public std::runtime_error {
 public:
  // `shape` is that of its output, if that much can be told.
  explicit UnknownForm(const std::string& form, std::optional<Shape> shape = std::nullopt)
      : std::runtime_error(form), shape_(std::move(shape)) {}
  const std::optional<Shape>& shape() const { return shape_; }

 private:
  std::optional<Shape> shape_;
};

// One node of an ONNX model while it is translated. Its functions throw CaseError.
struct OnnxNode {
  const onnx::NodeProto& proto;
  std::vector<ValueId> inputs;
  std::int64_t opset = 0;
  GraphBuilder& builder;
  DequantizedConstants& dequantized;
  std::function<Value(const onnx::TensorProto&)> read_constant;
  // The attributes that were asked for. Any other is refused.
  std::set<std::string> asked{};

  bool has(std::size_t index) const { return index < inputs.size() && inputs[index] != kAbsent; }
  ValueId input(std::size_t index) const;
  Shape shape(std::size_t index = 0) const { return builder[input(index)].shape; }
  // Throws UnknownForm unless the input is a constant.
  Reals constant(std::size_t index) const;

  const onnx::AttributeProto* find(const std::string& name, onnx::AttributeProto::AttributeType type);
  std::int64_t whole(const std::string& name, std::int64_t absent);
  float real(const std::string& name, float absent);
  Shape wholes(const std::string& name, const Shape& absent);
  // The text's position among `choices`, the first being the default. Throws UnknownForm for any other.
  std::size_t choice(const std::string& name, const Names& choices);
  // Newer opsets have as an input what older ones have as an attribute.
  std::optional<Shape> wholes_from(std::size_t index, const std::string& name);
};

// Each adds what the node stands for, and gives its outputs.
using Translation = std::function<std::vector<ValueId>(OnnxNode&)>;
using Translations = std::map<std::string, Translation>;
Translations onnx_operators();
Translations onnx_op();

// Pads as top, bottom, left and right, from `pads` or `auto_pad`.
Shape onnx_pads(OnnxNode& node, const Shape& size, const Shape& stride, const Shape& dilation);
// A pair of positive numbers.
Shape onnx_pair(OnnxNode& node, const std::string& name, const Shape& absent);

}  // namespace fuselab
