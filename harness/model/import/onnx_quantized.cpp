// ONNX's operators on 8-bit values. Each becomes a float operator between conversions, which `quantize_nodes`
// then turns into an 8-bit node.
#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

const NumberType& float_type() { return onnx_type(onnx::TensorProto::FLOAT); }

// The node's attributes, with another type and other inputs.
struct FloatOperator {
  std::string op;
  Translation translation;

  ValueId operator()(OnnxNode& node, ValueIds inputs) const {
    OnnxNode inner = node;
    inner.op = op;
    inner.inputs = std::move(inputs);
    // ONNX Runtime's own operators may be told that their images are NHWC.
    if (node.whole("channels_last", 0) != 0) throw UnknownForm("with channels_last");
    inner.opset = node.whole("opset", node.opset);
    const ValueId made = translation(inner).front();
    node.asked.merge(inner.asked);
    return made;
  }
};

// The input at `index` is followed by its scale and its zero point.
ValueId real_input(OnnxNode& node, std::size_t index, std::int64_t axis = 1) {
  return onnx_dequantize(node, node.input(index), index + 1, axis);
}

// Its step is the product of the two factors' steps.
ValueId real_bias(OnnxNode& node, std::size_t index) {
  if (!node.has(index)) return kAbsent;
  Reals scales = node.constant(4);
  const Reals of_input = node.constant(1);
  if (of_input.size() != 1) reject("its input must have one scale");
  for (double& scale : scales) scale *= of_input.front();
  return onnx_dequantize(node, node.input(index), {scales, Reals(scales.size()), -1}, float_type());
}

ValueIds stored_result(OnnxNode& node, ValueId real, std::size_t scale) {
  return {onnx_quantize(node, real, scale, node.type())};
}

// The integers less their zero point, as floats. Several zero points run along the axis.
ValueId centred(OnnxNode& node, std::size_t index, std::int64_t axis) {
  GraphBuilder& builder = node.builder;
  const Value real = typed_value("", {}, float_type());
  if (!node.has(index + 2)) return builder.apply("convert", {node.input(index)}, real);
  ValueId zero = node.input(index + 2);
  if (const Shape shape = node.shape(index + 2); shape.size() == 1 && shape.front() > 1) {
    Shape along(node.shape(index).size() - axis_of(axis, node.shape(index).size()), 1);
    along.front() = shape.front();
    zero = builder.reshape(zero, along);
  }
  return builder.apply("difference", {node.input(index), zero}, real);
}

// No 8-bit kernel gives its sums as they are, and a float one is exact up to 2^24.
Translation integer_product(const FloatOperator& product, std::int64_t left_axis, std::int64_t right_axis) {
  return [=](OnnxNode& node) -> ValueIds {
    const ValueId sums = product(node, {centred(node, 0, left_axis), centred(node, 1, right_axis)});
    return {node.builder.apply("round", {sums}, typed_value("", {}, onnx_type(onnx::TensorProto::INT32)))};
  };
}

// The uint8 values, the scale and the zero point that span the values and 0.
std::array<Reals, 3> quantized_dynamically(const Reals& values) {
  const auto [least, most] = std::ranges::minmax(values);
  const float low = std::min(static_cast<float>(least), 0.0F);
  const float span = std::max(static_cast<float>(most), 0.0F) - low;
  const float scale = span > 0 ? span / 255 : 1;
  const auto stored = [](float steps) { return std::isnan(steps) ? 0 : std::clamp(steps, 0.0F, 255.0F); };
  const float zero = stored(std::nearbyint(-low / scale));
  Reals steps = values;
  for (double& value : steps) value = stored(std::nearbyint(static_cast<float>(value) / scale) + zero);
  return {steps, Reals{scale}, Reals{zero}};
}

ValueIds translate_dynamic_quantize(OnnxNode& node) {
  node.require_floats();
  ValueIds made;
  for (const std::size_t output : {0, 1, 2}) {
    const auto compute = [output](const std::vector<Reals>& inputs) {
      return quantized_dynamically(inputs[0]).at(output);
    };
    made.push_back(node.builder.add_host_op(
        {"dynamic_quantize", output == 0 ? node.shape() : Shape{}, compute}, {node.input(0)},
        typed_value("", {}, output == 1 ? float_type() : onnx_type(onnx::TensorProto::UINT8))));
  }
  return made;
}

}  // namespace

Translations onnx_quantized_operators(const Translations& of_floats) {
  const auto in_floats = [&](const std::string& op) { return FloatOperator{op, of_floats.at(op)}; };
  Translations all{{"DynamicQuantizeLinear", translate_dynamic_quantize},
                   {"MatMulInteger", integer_product(in_floats("MatMul"), -2, -1)},
                   {"ConvInteger", integer_product(in_floats("Conv"), 0, 0)}};
  all["QLinearConv"] = [conv = in_floats("Conv")](OnnxNode& node) {
    return stored_result(node, conv(node, {real_input(node, 0), real_input(node, 3, 0), real_bias(node, 8)}),
                         6);
  };
  all["QLinearMatMul"] = [matmul = in_floats("MatMul")](OnnxNode& node) {
    return stored_result(node, matmul(node, {real_input(node, 0, -2), real_input(node, 3, -1)}), 6);
  };
  all["com.microsoft.QGemm"] = [gemm = in_floats("Gemm")](OnnxNode& node) {
    if (node.real("alpha", 1) != 1) throw UnknownForm("with an alpha");
    const ValueId real = gemm(
        node,
        {real_input(node, 0), real_input(node, 3, node.whole("transB", 0) != 0 ? 0 : 1), real_bias(node, 6)});
    return node.has(7) ? stored_result(node, real, 7) : ValueIds{real};
  };
  all["com.microsoft.QLinearConcat"] = [concat = in_floats("Concat")](OnnxNode& node) {
    ValueIds parts;
    for (std::size_t index = 2; index < node.inputs.size(); index += 3)
      parts.push_back(real_input(node, index));
    return ValueIds{onnx_quantize(node, concat(node, parts), 0, node.type(2))};
  };
  for (const std::string op : {"Add", "Mul"}) {
    all["com.microsoft.QLinear" + op] = [function = in_floats(op)](OnnxNode& node) {
      return stored_result(node, function(node, {real_input(node, 0), real_input(node, 3)}), 6);
    };
  }
  for (const std::string op : {"Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"}) {
    all["com.microsoft.QLinear" + op] = [function = in_floats(op)](OnnxNode& node) {
      return stored_result(node, function(node, {real_input(node, 0)}), 3);
    };
  }
  for (const std::string op : {"QuantizeLinear", "DequantizeLinear"})
    all["com.microsoft." + op] = of_floats.at(op);
  return all;
}

}  // namespace fuselab
