#include "harness/model/import/onnx_node.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

using onnx::AttributeProto;

// Sizes stay far from overflow when they are added and multiplied.
std::int64_t bounded(double value, double limit = 0x1p31) {
  return static_cast<std::int64_t>(std::isnan(value) ? 0 : std::clamp(value, -limit, limit));
}

}  // namespace

ValueId OnnxNode::input(std::size_t index) const {
  if (!has(index)) reject("its input {} is missing", index + 1);
  return inputs[index];
}

Reals OnnxNode::constant(std::size_t index) const {
  const Value& value = builder[input(index)];
  if (!value.constant)
    throw UnknownForm(fmt::format("with an input '{}' that is not a constant", value.name));
  return value.exact ? Reals(value.exact->begin(), value.exact->end()) : value.constant->values();
}

Image OnnxNode::image(std::size_t index) const {
  if (shape(index).size() != 4) throw UnknownForm("in other than one or two dimensions");
  if (element_count(shape(index)) == 0) throw UnknownForm("on an empty tensor");
  return Image::of(shape(index), Layout::nchw);
}

void OnnxNode::require_floats(const char* form) const {
  if (!type().is_native_float()) throw UnknownForm(fmt::format("{}on {}", form, type().name));
}

ValueId OnnxNode::add_constant(const Shape& shape, const NumberType& type, Exacts values) const {
  Value value = typed_value("a constant", shape, type);
  value.set_constant(std::move(values));
  return builder.add_value(std::move(value));
}

const AttributeProto* OnnxNode::find(const std::string& name, AttributeProto::AttributeType type) {
  asked.insert(name);
  const auto found = std::ranges::find(proto.attribute(), name, &AttributeProto::name);
  if (found == proto.attribute().end()) return nullptr;
  if (found->type() != type)
    reject("its attribute '{}' must be of type {}", name, AttributeProto::AttributeType_Name(type));
  return &*found;
}

std::int64_t OnnxNode::whole(const std::string& name, std::int64_t absent) {
  const AttributeProto* found = find(name, AttributeProto::INT);
  return found != nullptr ? bounded(static_cast<double>(found->i())) : absent;
}

float OnnxNode::real(const std::string& name, float absent) {
  const AttributeProto* found = find(name, AttributeProto::FLOAT);
  return found != nullptr ? found->f() : absent;
}

Shape OnnxNode::wholes(const std::string& name, const Shape& absent) {
  const AttributeProto* found = find(name, AttributeProto::INTS);
  if (found == nullptr) return absent;
  Shape values;
  for (const std::int64_t value : found->ints()) values.push_back(bounded(static_cast<double>(value)));
  return values;
}

std::size_t OnnxNode::choice(const std::string& name, const Names& choices) {
  const AttributeProto* found = find(name, AttributeProto::STRING);
  if (found == nullptr) return 0;
  if (!contains(choices, found->s())) throw UnknownForm(fmt::format("with {} '{}'", name, found->s()));
  return std::ranges::find(choices, found->s()) - choices.begin();
}

std::optional<Shape> OnnxNode::wholes_from(std::size_t index, const std::string& name) {
  if (!has(index))
    return find(name, AttributeProto::INTS) != nullptr ? std::optional(wholes(name, {})) : std::nullopt;
  Shape values;
  for (const double value : constant(index)) values.push_back(bounded(value, 0x1p53));
  return values;
}

Shape OnnxNode::required(std::size_t index, const std::string& name) {
  if (std::optional<Shape> numbers = wholes_from(index, name)) return *numbers;
  reject("it lacks its {}", name);
}

std::optional<ValueId> OnnxNode::tensor_value() {
  const AttributeProto* found = find("value", AttributeProto::TENSOR);
  return found != nullptr ? std::optional(builder.add_value(onnx_constant(found->t(), model, files)))
                          : std::nullopt;
}

Translation with_one_row(Translation of_images, std::size_t inputs) {
  return [of_images = std::move(of_images), inputs](OnnxNode& node) -> ValueIds {
    if (node.shape().size() != 3) return of_images(node);
    node.is_one_row = true;
    for (std::size_t index = 0; index < inputs; ++index) {
      Shape image = node.shape(index);
      if (image.size() != 3) reject("its inputs differ in rank");
      image.insert(image.begin() + 2, 1);
      node.inputs[index] = node.builder.reshape(node.inputs[index], image);
    }
    const ValueId made = of_images(node).front();
    const Shape image = node.builder[made].shape;
    return {node.builder.reshape(made, {image[0], image[1], image[3]})};
  };
}

Shape onnx_spatial(OnnxNode& node, const std::string& name, const Shape& absent, std::int64_t of_row) {
  if (node.find(name, AttributeProto::INTS) == nullptr) return absent;
  Shape pair = node.wholes(name, {});
  if (node.is_one_row) pair.insert(pair.begin(), of_row);
  if (pair.size() != 2) reject("its {} must have a number for each spatial axis", name);
  return pair;
}

Shape onnx_stated_pads(OnnxNode& node) {
  const Shape stated = node.wholes("pads", Shape(node.is_one_row ? 2 : 4));
  if (stated.size() != (node.is_one_row ? 2 : 4) || std::ranges::min(stated) < 0)
    reject("its pads must be two numbers for each spatial axis, none of them negative");
  return node.is_one_row ? Shape{0, 0, stated[0], stated[1]}
                         : Shape{stated[0], stated[2], stated[1], stated[3]};
}

Shape onnx_pair(OnnxNode& node, const std::string& name, const Shape& absent) {
  Shape pair = onnx_spatial(node, name, absent, 1);
  if (pair.size() != 2 || std::ranges::min(pair) < 1 || std::ranges::max(pair) > 1 << 20)
    reject("its {} must be two positive numbers", name);
  return pair;
}

Shape onnx_pads(OnnxNode& node, const Shape& size, const Shape& stride, const Shape& dilation) {
  const std::size_t mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Shape stated = onnx_stated_pads(node);
  if (mode < 2) return mode == 0 ? stated : Shape(4);
  const Shape same = same_pads(node.image(), size, stride, dilation);
  return mode == 2 ? same : Shape{same[1], same[0], same[3], same[2]};
}

}  // namespace fuselab
