#include "harness/model/import/tflite_node.h"

namespace fuselab {

ValueId TfliteNode::stored_input(std::size_t index) const {
  if (!has(index)) reject("its input {} is missing", index + 1);
  return inputs[index];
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

}  // namespace fuselab
