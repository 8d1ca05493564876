// The ONNX operators that take integers as well as floats: arithmetic, casts and quantization.
#include <fmt/format.h>

#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

// Constants are computed at once. Other values get a kernel if there is one, and otherwise a host operator.
ValueId exactly(OnnxNode& node, const std::string& function, ValueIds inputs, const NumberType& type,
                bool has_kernel = false) {
  GraphBuilder& builder = node.builder;
  std::vector<ExactOp::Operand> operands;
  std::vector<Reals> constants;
  for (ValueId& input : inputs) {
    Value value = builder[input];
    operands.push_back({value.shape, value.type, std::exchange(value.exact, nullptr)});
    if (value.constant) constants.push_back(value.constant->values());
    if (!operands.back().values) continue;
    // A kernel would get the nearest value that can be stored, which is as good only as a limit.
    has_kernel &= function == "min" || function == "max";
    input = builder.add_value(std::move(value));
  }
  const ExactOp op(function, std::move(operands), type);
  const Value result = typed_value(node.proto.output(0), op.shape(), type);
  if (constants.size() == inputs.size()) {
    const ValueId made = builder.add_value(result);
    builder[made].set_constant(op.compute(constants, true));
    return made;
  }
  const auto compute = [=](const std::vector<Reals>& values) {
    return stored_values(op.compute(values, false), type);
  };
  // A kernel computes 64-bit integers in 32 bits. The guard refuses results that need more.
  const ValueId made = has_kernel
                           ? builder.combine(function, inputs[0], inputs[1], op.wraps() && type.is_native())
                           : builder.add_host_op({function, op.shape(), compute}, inputs, result);
  if (op.is_total()) return made;
  builder.graph().nodes.back().guard = [=](const std::vector<Reals>& values) {
    if (const auto fault = storage_fault(op.compute(values, true), type)) reject("{}", *fault);
  };
  return made;
}

ValueId cast_to(OnnxNode& node, ValueId value, const NumberType& type) {
  return node.builder[value].type == &type ? value : exactly(node, "cast", {value}, type);
}

ValueId arithmetic(OnnxNode& node, const std::string& function, ValueId left, ValueId right) {
  GraphBuilder& builder = node.builder;
  const NumberType& type = *builder[left].type;
  if (type.bits == 1 || (function != "pow" && builder[right].type != &type))
    reject("it cannot combine {} with {}", type.name, builder[right].type->name);
  if (type.is_native_float()) return builder.combine(function, left, cast_to(node, right, type));
  const std::optional<Quantization> scaling = builder[left].quantization;
  if (scaling && scaling == builder[right].quantization && (function == "min" || function == "max"))
    return builder.combine(function, left, right);
  const bool has_kernel = (type.is_native() || (type.is_signed && type.bits == 64)) &&
                          !is_quantized(type.stored) && function != "pow" &&
                          (function != "div" || type.bits >= 32);
  ValueIds inputs{left, right};
  // The 8-bit kernels would take the integers for the real numbers that they stand for.
  for (ValueId& input : inputs) {
    if (has_kernel && builder[input].quantization) input = exactly(node, "cast", {input}, type);
  }
  return exactly(node, function, inputs, type, has_kernel);
}

ValueIds translate_arithmetic(OnnxNode& node) {
  const std::string function = node.op == "Sum" ? "add" : to_lower(node.op);
  ValueId made = node.input(0);
  // Before opset 7, the slopes go by the channel, which is the second axis.
  if (function == "prelu" && node.opset < 7 && node.shape(1).size() == 1 && node.shape().size() > 2 &&
      node.shape(1)[0] > 1) {
    Shape slopes = node.shape(1);
    slopes.resize(node.shape().size() - 1, 1);
    node.inputs[1] = node.builder.reshape(node.input(1), slopes);
  }
  for (std::size_t index = 1; index < node.inputs.size(); ++index)
    made = arithmetic(node, function, made, node.input(index));
  return {made};
}

// An activation for floats, and for other types a function of the input and a number.
Translation unary(Activation activation, const char* function, double number) {
  return [=](OnnxNode& node) -> ValueIds {
    const std::optional<Quantization> scaling = node.builder[node.input(0)].quantization;
    if (node.type().is_native_float() || (activation.only_clamps() && scaling && scaling->zero_point == 0))
      return {node.builder.activate(node.input(0), activation)};
    if (activation.type == ActivationType::abs && !node.type().is_signed) return {node.input(0)};
    if (!node.type().is_real() && (!node.type().is_signed || number != std::trunc(number)))
      node.require_floats();
    return {arithmetic(node, function, node.input(0), node.add_constant({}, node.type(), {number}))};
  };
}

Activation clamp_between(double low, double high, DType type) {
  const auto most = static_cast<float>(traits(type).highest);
  const float top = std::min(static_cast<float>(high), most);
  const float bottom = std::min(std::max(static_cast<float>(low), -most), top);
  if (bottom != 0) return {ActivationType::lu_brelu, top, bottom};
  return top == most ? Activation{ActivationType::relu} : Activation{ActivationType::brelu, top};
}

ValueIds translate_clip(OnnxNode& node) {
  if (node.opset < 11) node.require_floats();
  std::array<double, 2> bounds{node.real("min", -INFINITY), node.real("max", INFINITY)};
  ValueId made = node.input(0);
  const bool are_constant =
      node.type().is_native_float() && std::ranges::all_of(std::array{1, 2}, [&](int index) {
        return !node.has(index) || node.builder[node.input(index)].constant;
      });
  for (const std::size_t index : {1, 2}) {
    if (!node.has(index)) continue;
    if (element_count(node.shape(index)) != 1) reject("a bound must be one number");
    if (are_constant) bounds.at(index - 1) = node.constant(index).front();
    if (!are_constant) made = arithmetic(node, index == 1 ? "max" : "min", made, node.input(index));
  }
  return {are_constant ? node.builder.activate(made, clamp_between(bounds[0], bounds[1], node.type().stored))
                       : made};
}

ValueIds translate_cast(OnnxNode& node) {
  // These concern only the 8-bit floats.
  node.asked.insert({"saturate", "round_mode"});
  return {cast_to(node, node.input(0), node.has(1) ? node.type(1) : onnx_type(node.whole("to", 0)))};
}

Scaling stated_scaling(OnnxNode& node, std::size_t scale, std::int64_t axis) {
  if (node.whole("block_size", 0) != 0) throw UnknownForm("in blocks");
  Scaling scaling{node.constant(scale), node.has(scale + 1) ? node.constant(scale + 1) : Reals{0}, axis};
  if (scaling.zero_points.size() == 1)
    scaling.zero_points.assign(scaling.scales.size(), double{scaling.zero_points.front()});
  return scaling;
}

Quantization quantization_of(const Scaling& scaling) {
  return {{scaling.scales.begin(), scaling.scales.end()},
          static_cast<std::int32_t>(scaling.zero_points.front())};
}

DType quantized_type(const NumberType& type) {
  return type.is_signed ? DType::qasymm8_signed : DType::qasymm8;
}

// Tells the 8-bit kernels how to read a value, unless a kernel already takes it for something else.
void offer_to_kernels(OnnxNode& node, ValueId id, const Scaling& scaling) {
  Value& value = node.builder[id];
  const auto uses_it = [&](const Node& other) {
    return other.c && std::ranges::count(other.inputs, id) + std::ranges::count(other.outputs, id) > 0;
  };
  if (value.quantization || value.constant || value.type->bits != 8 || scaling.scales.size() > 1 ||
      std::ranges::any_of(node.builder.graph().nodes, uses_it))
    return;
  value.dtype = quantized_type(*value.type);
  value.quantization = quantization_of(scaling);
}

ValueIds translate_quantize(OnnxNode& node) {
  node.asked.insert("saturate");
  const std::int64_t stated = node.whole("output_dtype", 0);
  return {onnx_quantize(node, node.input(0), 1,
                        onnx_type(stated != 0 ? stated : std::int64_t{onnx::TensorProto::UINT8}),
                        node.whole("axis", 1))};
}

ValueIds translate_dequantize(OnnxNode& node) {
  return {onnx_dequantize(node, node.input(0), 1, node.whole("axis", 1))};
}

}  // namespace

ValueId onnx_quantize(OnnxNode& node, ValueId value, std::size_t scale, const NumberType& usual,
                      std::int64_t axis) {
  const NumberType& type = node.has(scale + 1) ? node.type(scale + 1) : usual;
  if (type.is_real() || (type.bits != 8 && type.bits != 16))
    throw UnknownForm(fmt::format("to {}", type.name));
  const Scaling scaling = stated_scaling(node, scale, axis);
  const Range limits{static_cast<double>(type.lowest()), static_cast<double>(type.highest())};
  const ValueId made = node.builder.add_host_op(quantize_op(node.builder[value].shape, scaling, limits),
                                                {value}, typed_value("", {}, type));
  offer_to_kernels(node, made, scaling);
  return made;
}

ValueId onnx_dequantize(OnnxNode& node, ValueId value, std::size_t scale, std::int64_t axis) {
  return onnx_dequantize(node, value, stated_scaling(node, scale, axis), node.type(scale));
}

ValueId onnx_dequantize(OnnxNode& node, ValueId value, const Scaling& scaling, const NumberType& to) {
  GraphBuilder& builder = node.builder;
  HostOp host_op = dequantize_op(builder[value].shape, scaling);
  offer_to_kernels(node, value, scaling);
  // Under this name it stays in the graph, since no 8-bit kernel reads the integers as it does.
  if (builder[value].quantization != quantization_of(scaling)) host_op.name = "rescale";
  const ValueId made = builder.add_host_op(std::move(host_op), {value}, typed_value("", {}, to));
  if (const NumberType& from = *builder[value].type; builder[made].constant && from.bits == 8)
    builder[made].as_stored =
        std::make_shared<std::pair<DType, Quantization>>(quantized_type(from), quantization_of(scaling));
  return made;
}

Translations onnx_arithmetic() {
  Translations all{{"Relu", unary({ActivationType::relu}, "max", 0)},
                   {"Neg", unary({ActivationType::linear, -1, 0}, "mul", -1)},
                   {"Abs", unary({ActivationType::abs}, "prelu", -1)},
                   {"Sqrt", unary({ActivationType::sqrt}, "pow", 0.5)},
                   {"Clip", translate_clip},
                   {"Cast", translate_cast},
                   {"CastLike", translate_cast},
                   {"QuantizeLinear", translate_quantize},
                   {"DequantizeLinear", translate_dequantize}};
  for (const char* type : {"Add", "Sub", "Mul", "Div", "Min", "Max", "Pow", "PRelu", "Sum"})
    all[type] = translate_arithmetic;
  return all;
}

}  // namespace fuselab
