#pragma once

#include "harness/model/import/layers.h"
#include "harness/model/import/onnx_tensor.h"

namespace fuselab {

// One node of an ONNX model while it is translated. Its functions throw CaseError.
struct OnnxNode {
  const onnx::NodeProto& proto;
  ValueIds inputs;
  std::int64_t opset = 0;
  GraphBuilder& builder;
  // As `onnx_constant` takes them.
  const Path& model;
  Names& files;
  // The attributes that were asked for. Any other is refused.
  std::set<std::string> asked{};
  // Its type, or that of the float operator that an 8-bit one is translated as.
  std::string op = proto.op_type();
  // It has one spatial axis, which is seen as the width of an image of one row.
  bool is_one_row = false;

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
Translations onnx_functions();
Translations onnx_recurrent_layers();
// In terms of the others. Those of ONNX Runtime's own domain have "com.microsoft." before their names.
Translations onnx_quantized_operators(const Translations& of_floats);

// Lets a translation for images take one spatial axis too. So many of its first inputs have such axes.
Translation with_one_row(Translation of_images, std::size_t inputs = 1);

// As DequantizeLinear and QuantizeLinear. The node's input `scale` is the scale, and the next its zero point.
ValueId onnx_dequantize(OnnxNode& node, ValueId value, std::size_t scale, std::int64_t axis = 1);
ValueId onnx_dequantize(OnnxNode& node, ValueId value, const Scaling& scaling, const NumberType& to);
ValueId onnx_quantize(OnnxNode& node, ValueId value, std::size_t scale, const NumberType& usual,
                      std::int64_t axis = 1);

// The attribute `pads` as top, bottom, left and right.
Shape onnx_stated_pads(OnnxNode& node);
// Pads as top, bottom, left and right, from `pads` or `auto_pad`.
Shape onnx_pads(OnnxNode& node, const Shape& size, const Shape& stride, const Shape& dilation);
// For the height and the width. A row has `of_row` for its height.
Shape onnx_spatial(OnnxNode& node, const std::string& name, const Shape& absent, std::int64_t of_row);
// The same, with positive numbers.
Shape onnx_pair(OnnxNode& node, const std::string& name, const Shape& absent);

}  // namespace fuselab
