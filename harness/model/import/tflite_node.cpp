#include "harness/model/import/tflite_node.h"

#include <flatbuffers/flexbuffers.h>

#include <nlohmann/json.hpp>

#include "harness/model/import/layers.h"
#include "harness/spec/case_json.h"

namespace fuselab {

ValueId TfliteNode::stored_input(std::size_t index) const {
  if (!has(index)) reject("its input {} is missing", index + 1);
  return inputs[index];
}

Image TfliteNode::image(std::size_t index) const {
  if (shape(index).size() != 4 || element_count(shape(index)) == 0)
    reject("its input {} needs four axes, not {}", index + 1, shape_text(shape(index)));
  return Image::of(shape(index), Layout::nhwc);
}

ValueId TfliteNode::input(std::size_t index, std::optional<std::int64_t> axis) const {
  if (element_count(shape(index)) == 0) throw UnknownForm("on an empty tensor");
  const ValueId id = inputs[index];
  const auto scaling = scalings.find(id);
  if (scaling == scalings.end())
    return in_floats && builder[id].quantization ? builder.apply("convert", {id}, Value{builder[id].name})
                                                 : id;
  if (!in_floats && (scaling->second.scales.size() == 1 || scaling->second.axis == axis)) return id;
  Value integers = builder[id];
  integers.quantization.reset();
  return builder.add_host_op(dequantize_op(integers.shape, scaling->second), {builder.add_value(integers)},
                             Value{integers.name});
}

ValueIds TfliteNode::all_inputs() const {
  ValueIds all{input()};
  while (all.size() < inputs.size()) all.push_back(input(all.size()));
  return all;
}

Shape TfliteNode::wholes(std::size_t index) const {
  const Value& value = builder[stored_input(index)];
  if (!value.constant)
    throw UnknownForm(fmt::format("with an input '{}' that is not a constant", value.name));
  if (value.dtype != DType::s32) reject("its input {} must hold integers", index + 1);
  Shape numbers;
  for (const double number : value.constant->values()) numbers.push_back(static_cast<std::int64_t>(number));
  return numbers;
}

std::int64_t TfliteNode::whole(std::size_t index) const {
  const Shape numbers = wholes(index);
  if (numbers.size() != 1) reject("its input {} must be one number", index + 1);
  return numbers.front();
}

Value TfliteNode::result() const {
  return in_floats && outputs.front().quantization ? Value{outputs.front().name} : outputs.front();
}

Json custom_attributes(const tflite::Node& node) {
  Json attributes = Json::object();
  const std::vector<std::uint8_t> bytes =
      node.custom_options() != nullptr
          ? std::vector(node.custom_options()->begin(), node.custom_options()->end())
          : std::vector<std::uint8_t>{};
  std::vector<std::uint8_t> visited;
  if (bytes.empty() || !flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited)) return attributes;
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  // Keys may share one long list.
  std::size_t room = bytes.size();
  for (std::size_t index = 0; index < map.size(); ++index) {
    const flexbuffers::Reference value = map.Values()[index];
    const char* key = map.Keys()[index].AsKey();
    const auto add_list = [&](const auto& list) {
      for (std::size_t at = 0; at < list.size() && room > 0 && list[at].IsIntOrUint(); ++at, --room)
        attributes[key][at] = list[at].AsInt64();
    };
    if (attributes.contains(key)) continue;
    if ((value.IsNumeric() || value.IsBool()) && std::isfinite(value.AsFloat()))
      attributes[key] = value.IsFloat() ? single_json(value.AsFloat()) : Json(value.AsInt64());
    if (value.IsTypedVector()) add_list(value.AsTypedVector());
    if (value.IsUntypedVector()) add_list(value.AsVector());
  }
  return attributes;
}

Shape positive_pair(const char* what, std::int64_t height, std::int64_t width) {
  if (std::min(height, width) < 1 || std::max(height, width) > 1 << 16)
    reject("its {} must be from 1 to 65536, not {}x{}", what, height, width);
  return {height, width};
}

ValueId upsample(TfliteNode& node, const ValueIds& inputs, const Shape& stride, bool is_same,
                 const Shape& extents) {
  const Shape filters = node.builder[inputs[1]].shape;
  const Shape pads = is_same
                         ? same_pads({1, extents[0], extents[1], 1}, {filters[1], filters[2]}, stride, {1, 1})
                         : Shape(4);
  return add_transposed_conv(node.builder, inputs[0], inputs[1], inputs[2],
                             {stride, {1, 1}, {pads[0], pads[2]}, extents});
}

}  // namespace fuselab
