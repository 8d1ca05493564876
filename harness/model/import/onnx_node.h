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
  ValueIds inputs;
  std::int64_t opset = 0;
  GraphBuilder& builder;
  DequantizedConstants& dequantized;
  // As `onnx_constant` takes them.
  const Path& model;
  Names& files;
  // The attributes that were asked for. Any other is refused.
  std::set<std::string> asked{};

  bool has(std::size_t index) const { return index < inputs.size() && inputs[index] != kAbsent; }
  bool has_further_outputs() const {
    return std::ranges::count(proto.output(), "") + 1 < proto.output_size();
  }
  ValueId input(std::size_t index) const;
  Shape shape(std::size_t index = 0) const { return builder[input(index)].shape; }
  // Throws UnknownForm unless the input has two spatial axes.
  Image image(std::size_t index = 0) const;
  const NumberType& type(std::size_t index = 0) const { return *builder[input(index)].type; }
  // Throws UnknownForm unless the input is a constant.
  Reals constant(std::size_t index) const;
  // Throws UnknownForm unless the first input is of a float type that fuselab computes in.
  void require_floats(const char* form = "") const;
  ValueId add_constant(const Shape& shape, const NumberType& type, Exacts values) const;

  const onnx::AttributeProto* find(const std::string& name, onnx::AttributeProto::AttributeType type);
  std::int64_t whole(const std::string& name, std::int64_t absent);
  float real(const std::string& name, float absent);
  Shape wholes(const std::string& name, const Shape& absent);
  // The text's position among `choices`, the first being the default. Throws UnknownForm for any other.
  std::size_t choice(const std::string& name, const Names& choices);
  // Newer opsets have as an input what older ones have as an attribute.
  std::optional<Shape> wholes_from(std::size_t index, const std::string& name);
  Shape required(std::size_t index, const std::string& name);
  // The constant that the attribute `value` holds.
  std::optional<ValueId> tensor_value();
};

// Each adds what the node stands for, and gives its outputs.
using Translation = std::function<ValueIds(OnnxNode&)>;
using Translations = std::map<std::string, Translation>;
Translations onnx_operators();
Translations onnx_arithmetic();
Translations onnx_host_ops();

// Pads as top, bottom, left and right, from `pads` or `auto_pad`.
Shape onnx_pads(OnnxNode& node, const Shape& size, const Shape& stride, const Shape& dilation);
// A pair of positive numbers.
Shape onnx_pair(OnnxNode& node, const std::string& name, const Shape& absent);

}  // namespace fuselab
