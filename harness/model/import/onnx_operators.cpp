// The ONNX operators that become fuselab's own, and quantization.
#include <fmt/format.h>

#include "harness/model/import/onnx_node.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

using Made = std::vector<ValueId>;

Case nchw_case(std::string_view op) {
  Case c = default_case(operator_named(op));
  c.fields.at("layout") = std::string("nchw");
  return c;
}

Made translate_conv(OnnxNode& node) {
  const Shape from = node.shape();
  const Shape weights = node.shape(1);
  if (from.size() != 4 || weights.size() != 4) throw UnknownForm("in other than two dimensions");
  const Shape size{weights[2], weights[3]};
  if (node.wholes("kernel_shape", size) != size)
    throw CaseError("", "its kernel_shape is not that of its weights, " + shape_text(weights));
  const std::int64_t groups = node.whole("group", 1);
  if (groups < 1 || groups * weights[1] != from[1] || weights[0] % groups != 0)
    throw CaseError("", fmt::format("weights of {} in {} groups do not suit an input of {}",
                                    shape_text(weights), groups, shape_text(from)));
  const bool is_depthwise = groups > 1 && groups == from[1];
  Case c = nchw_case(is_depthwise ? "depthwise" : "conv");
  const Shape stride = onnx_pair(node, "strides", {1, 1});
  const Shape dilation = onnx_pair(node, "dilations", {1, 1});
  c.fields["stride"] = stride;
  c.fields["dilation"] = dilation;
  c.fields["padding"] = onnx_pads(node, size, stride, dilation);
  if (groups == 1 || is_depthwise) return {node.builder.add_operator(std::move(c), node.inputs)};
  c.shape = from;
  c.fields["kernel_size"] = size;
  c.fields["out_channels"] = weights[0];
  throw UnknownForm(fmt::format("in {} groups", groups), c.op->tensors(c).back().shape);
}

ValueId transposed(OnnxNode& node, ValueId matrix) {
  const ValueId made = node.builder.add_host_op(transpose_op(node.builder[matrix].shape, {1, 0}), {matrix});
  if (node.dequantized.contains(matrix)) node.dequantized[made] = node.dequantized.at(matrix);
  return made;
}

ValueId scaled(OnnxNode& node, ValueId value, float factor) {
  return factor == 1 ? value : node.builder.activate(value, {ActivationType::linear, factor, 0});
}

Made translate_gemm(OnnxNode& node) {
  if (node.shape().size() != 2 || node.shape(1).size() != 2)
    throw CaseError("", "it multiplies matrices, which have two axes");
  node.whole("broadcast", 0);
  const ValueId samples = node.whole("transA", 0) != 0 ? transposed(node, node.input(0)) : node.input(0);
  const ValueId weights =
      scaled(node, node.whole("transB", 0) != 0 ? node.input(1) : transposed(node, node.input(1)),
             node.real("alpha", 1));
  const float beta = node.real("beta", 1);
  const ValueId bias = node.has(2) ? scaled(node, node.input(2), beta) : kAbsent;
  const std::int64_t channels = node.builder[weights].shape[0];
  const bool is_vector = bias == kAbsent || (element_count(node.shape(2)) == channels &&
                                             extent_from_last(node.shape(2), 0) == channels);
  const ValueId product = node.builder.add_operator(default_case(operator_named("fully_connected")),
                                                    {samples, weights, is_vector ? bias : kAbsent});
  return {is_vector ? product : node.builder.combine("add", product, bias)};
}

Made translate_matmul(OnnxNode& node) {
  Shape to = node.shape();
  if (node.shape(1).size() != 2 || to.empty())
    throw UnknownForm("with a second input that is no plain matrix");
  const ValueId samples =
      to.size() == 2 ? node.input(0) : node.builder.reshape(node.input(0), {-1, to.back()});
  const ValueId product = node.builder.add_operator(default_case(operator_named("fully_connected")),
                                                    {samples, transposed(node, node.input(1))});
  to.back() = node.shape(1)[1];
  return {to.size() == 2 ? product : node.builder.reshape(product, to)};
}

Made translate_batch_norm(OnnxNode& node) {
  const Shape from = node.shape();
  Case c = nchw_case("batch_norm");
  // The shortest decimal of the float, so that ids read 1e-05.
  c.fields.at("epsilon") = std::atof(fmt::format("{}", node.real("epsilon", 1e-5F)).c_str());
  node.real("momentum", 0);
  node.whole("is_test", 1);
  if (node.whole("training_mode", 0) != 0 || node.whole("spatial", 1) != 1 || from.size() < 2)
    throw UnknownForm("as in training", from);
  const ValueId image =
      from.size() == 4 ? node.input(0) : node.builder.reshape(node.input(0), {from[0], from[1], 1, -1});
  const ValueId made = node.builder.add_operator(
      std::move(c), {image, node.input(3), node.input(4), node.input(1), node.input(2)});
  return {from.size() == 4 ? made : node.builder.reshape(made, from)};
}

Activation clamp_between(double low, double high, DType type) {
  const auto most = static_cast<float>(traits(type).highest);
  const float top = std::min(static_cast<float>(high), most);
  const float bottom = std::min(std::max(static_cast<float>(low), -most), top);
  if (bottom != 0) return {ActivationType::lu_brelu, top, bottom};
  return top == most ? Activation{ActivationType::relu} : Activation{ActivationType::brelu, top};
}

Made translate_clip(OnnxNode& node) {
  std::array<double, 2> bounds{node.real("min", -INFINITY), node.real("max", INFINITY)};
  ValueId made = node.input(0);
  const DType type = node.builder[made].dtype;
  const bool are_constant = is_float(type) && std::ranges::all_of(std::array{1, 2}, [&](int index) {
                              return !node.has(index) || node.builder[node.input(index)].constant;
                            });
  for (const std::size_t index : {1, 2}) {
    if (!node.has(index)) continue;
    if (element_count(node.shape(index)) != 1) throw CaseError("", "a bound must be one number");
    if (are_constant) bounds.at(index - 1) = node.constant(index).front();
    if (!are_constant) made = node.builder.combine(index == 1 ? "max" : "min", made, node.input(index));
  }
  return {are_constant ? node.builder.activate(made, clamp_between(bounds[0], bounds[1], type)) : made};
}

// The scales and the zero point of QuantizeLinear or DequantizeLinear, and how elements map to them.
struct Scaling {
  explicit Scaling(OnnxNode& node)
      : scales(node.constant(1)), zero_points(node.has(2) ? node.constant(2) : Reals(scales.size())) {
    const Shape shape = node.shape();
    const std::int64_t axis = node.whole("axis", 1);
    if (node.whole("block_size", 0) != 0) throw UnknownForm("in blocks", shape);
    if (scales.empty() || zero_points.size() != scales.size() ||
        (scales.size() > 1 && std::ssize(scales) != shape[axis_of(axis, shape.size())]) ||
        !std::ranges::all_of(scales, [](double scale) { return scale >= 0x1p-60 && scale <= 0x1p60; }))
      throw CaseError(
          "",
          "it needs one positive scale and one zero point, or one of each for every position along its axis");
    if (scales.size() == 1) return;
    if (!node.builder[node.input(0)].constant)
      throw UnknownForm("along an axis of a tensor that is not a constant", shape);
    run = element_count(
        {shape.begin() + static_cast<std::ptrdiff_t>(axis_of(axis, shape.size())) + 1, shape.end()});
  }

  std::size_t of(std::size_t index) const { return index / run % scales.size(); }
  Quantization whole() const {
    return {{scales.begin(), scales.end()}, static_cast<std::int32_t>(zero_points.front())};
  }

  Reals scales;
  Reals zero_points;
  std::size_t run = 1;
};

DType quantized_type(DType stored) { return stored == DType::u8 ? DType::qasymm8 : stored; }

HostOp converting(const char* name, const Shape& shape) {
  HostOp host_op = reshape_op(shape, shape);
  host_op.name = name;
  return host_op;
}

Made translate_quantize(OnnxNode& node) {
  const Scaling scaling(node);
  node.whole("saturate", 1);
  const std::int64_t stated = node.whole("output_dtype", 0);
  const DType type = quantized_type(node.has(2)   ? node.builder[node.input(2)].dtype
                                    : stated != 0 ? onnx_dtype(static_cast<std::int32_t>(stated))
                                                  : DType::u8);
  if (!is_quantized(type)) throw UnknownForm("to other than 8 bits", node.shape());
  if (!node.builder[node.input(0)].constant)
    return {node.builder.add_host_op(converting("quantize", node.shape()), {node.input(0)},
                                     Value{"", {}, type, scaling.whole()})};
  Reals values = node.constant(0);
  for (std::size_t index = 0; index < values.size(); ++index) {
    const double steps = std::nearbyint(static_cast<float>(values[index]) /
                                        static_cast<float>(scaling.scales[scaling.of(index)]));
    values[index] = (std::isnan(steps) ? 0 : steps) + scaling.zero_points[scaling.of(index)];
  }
  return {node.builder.add_constant("", node.shape(), type, values)};
}

Made translate_dequantize(OnnxNode& node) {
  const Scaling scaling(node);
  const DType real_type = node.builder[node.input(1)].dtype;
  Value& stored = node.builder[node.input(0)];
  const DType type = quantized_type(stored.dtype);
  if (stored.constant) {
    Reals values = node.constant(0);
    for (std::size_t index = 0; index < values.size(); ++index)
      values[index] =
          (values[index] - scaling.zero_points[scaling.of(index)]) * scaling.scales[scaling.of(index)];
    const ValueId made = node.builder.add_constant("", node.shape(), real_type, values);
    if (is_quantized(type)) node.dequantized[made] = {type, scaling.whole()};
    return {made};
  }
  const bool is_input = std::ranges::count(node.builder.graph().inputs, node.input(0)) > 0;
  if (!is_quantized(type) || (stored.quantization ? stored.quantization != scaling.whole() : !is_input))
    throw UnknownForm("with another scale or zero point than its input was quantized with", node.shape());
  stored.dtype = type;
  stored.quantization = scaling.whole();
  return {node.builder.add_host_op(converting("dequantize", node.shape()), {node.input(0)},
                                   Value{"", {}, real_type})};
}

}  // namespace

Translations onnx_operators() {
  Translations all{{"Conv", translate_conv},
                   {"Gemm", translate_gemm},
                   {"MatMul", translate_matmul},
                   {"BatchNormalization", translate_batch_norm},
                   {"Clip", translate_clip},
                   {"QuantizeLinear", translate_quantize},
                   {"DequantizeLinear", translate_dequantize}};
  for (const std::string type : {"Add", "Sub", "Mul", "Div", "Min", "Max", "Pow", "PRelu", "Sum"}) {
    all[type] = [function = type == "Sum" ? "add" : to_lower(type)](OnnxNode& node) {
      ValueId made = node.input(0);
      for (std::size_t index = 1; index < node.inputs.size(); ++index) {
        const Value& operand = node.builder[node.input(index)];
        const DType own = node.builder[made].dtype;
        // An exponent may be of another type.
        const bool converts = function == "pow" && operand.constant && operand.dtype != own;
        made = node.builder.combine(
            function, made,
            converts ? node.builder.add_constant(operand.name, node.shape(index), own, node.constant(index))
                     : node.input(index));
      }
      return Made{made};
    };
  }
  using enum ActivationType;
  const auto add_activation = [&](const char* type, Activation usual, bool has_alpha = false) {
    all[type] = [=](OnnxNode& node) {
      if (usual.type == gelu) node.choice("approximate", {"none"});
      return Made{node.builder.activate(
          node.input(0), {usual.type, has_alpha ? node.real("alpha", usual.a) : usual.a, usual.b})};
    };
  };
  for (const auto& [type, usual] : std::map<const char*, Activation>{{"Relu", {relu}},
                                                                     {"Sigmoid", {logistic}},
                                                                     {"Tanh", {tanh, 1, 1}},
                                                                     {"Softplus", {srelu}},
                                                                     {"HardSwish", {hard_swish}},
                                                                     {"Abs", {abs}},
                                                                     {"Sqrt", {sqrt}},
                                                                     {"Gelu", {gelu}},
                                                                     {"Neg", {linear, -1, 0}}})
    add_activation(type, usual);
  add_activation("LeakyRelu", {lrelu, 0.01F}, true);
  add_activation("Elu", {elu, 1}, true);
  add_activation("Swish", {swish, 1}, true);
  all["HardSigmoid"] = [](OnnxNode& node) {
    const ValueId line =
        node.builder.activate(node.input(0), {linear, node.real("alpha", 0.2F), node.real("beta", 0.5F)});
    return Made{node.builder.activate(line, {brelu, 1})};
  };
  return all;
}

}  // namespace fuselab
