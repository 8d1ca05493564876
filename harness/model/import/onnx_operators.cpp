// The ONNX operators that become fuselab's own, and work on floats alone.
#include <fmt/format.h>

#include "harness/model/import/onnx_node.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

Case nchw_case(std::string_view op) {
  Case c = default_case(operator_named(op));
  c.fields.at("layout") = std::string("nchw");
  return c;
}

ValueIds translate_conv(OnnxNode& node) {
  const Shape from = node.shape();
  const Shape weights = node.shape(1);
  const Shape size{node.image(1).h, node.image(1).w};
  if (node.wholes("kernel_shape", size) != size)
    reject("its kernel_shape is not that of its weights, {}", shape_text(weights));
  const std::int64_t groups = node.whole("group", 1);
  if (groups < 1 || groups * weights[1] != node.image().c || weights[0] % groups != 0)
    reject("weights of {} in {} groups do not suit an input of {}", shape_text(weights), groups,
           shape_text(from));
  const bool is_depthwise = groups > 1 && groups == from[1];
  Case c = nchw_case(is_depthwise ? "depthwise" : "conv");
  const Shape stride = onnx_pair(node, "strides", {1, 1});
  const Shape dilation = onnx_pair(node, "dilations", {1, 1});
  c.fields["stride"] = stride;
  c.fields["dilation"] = dilation;
  c.fields["padding"] = onnx_pads(node, size, stride, dilation);
  if (!is_depthwise) c.fields["groups"] = groups;
  if (node.inputs.size() > 3) reject("Conv has at most three inputs");
  return {node.builder.add_operator(std::move(c), node.inputs)};
}

ValueId transposed(OnnxNode& node, ValueId matrix) {
  const ValueId made = node.builder.add_host_op(transpose_op(node.builder[matrix].shape, {1, 0}), {matrix});
  if (node.dequantized.contains(matrix)) node.dequantized[made] = node.dequantized.at(matrix);
  return made;
}

ValueId scaled(OnnxNode& node, ValueId value, float factor) {
  return factor == 1 ? value : node.builder.activate(value, {ActivationType::linear, factor, 0});
}

ValueIds translate_gemm(OnnxNode& node) {
  if (node.shape().size() != 2 || node.shape(1).size() != 2) throw UnknownForm("on other than matrices");
  node.asked.insert("broadcast");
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

ValueIds translate_matmul(OnnxNode& node) {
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

ValueIds translate_batch_norm(OnnxNode& node) {
  const Shape from = node.shape();
  Case c = nchw_case("batch_norm");
  // The shortest decimal of the float, so that ids read 1e-05.
  c.fields.at("epsilon") = std::atof(fmt::format("{}", node.real("epsilon", 1e-5F)).c_str());
  node.asked.insert({"momentum", "is_test"});
  if (node.whole("training_mode", 0) != 0 || node.has_further_outputs())
    throw UnknownForm("as in training", from);
  if (node.whole("spatial", 1) != 1 || from.size() < 2) throw UnknownForm("other than by channel", from);
  const ValueId image =
      from.size() == 4 ? node.input(0) : node.builder.reshape(node.input(0), {from[0], from[1], 1, -1});
  const ValueId made = node.builder.add_operator(
      std::move(c), {image, node.input(3), node.input(4), node.input(1), node.input(2)});
  return {from.size() == 4 ? made : node.builder.reshape(made, from)};
}

}  // namespace

Translations onnx_operators() {
  Translations all{{"Conv", translate_conv},
                   {"Gemm", translate_gemm},
                   {"MatMul", translate_matmul},
                   {"BatchNormalization", translate_batch_norm}};
  using enum ActivationType;
  // An `a` that is not 0 is the default of the attribute alpha, except for Tanh.
  static const std::map<std::string, Activation> activations{
      {"Sigmoid", {logistic}},     {"Tanh", {tanh, 1, 1}}, {"Softplus", {srelu}},
      {"HardSwish", {hard_swish}}, {"Gelu", {gelu}},       {"LeakyRelu", {lrelu, 0.01F}},
      {"Elu", {elu, 1}},           {"Swish", {swish, 1}},  {"HardSigmoid", {hard_sigmoid, 0.2F, 0.5F}}};
  for (const auto& [type, usual] : activations) {
    all[type] = [usual = usual](OnnxNode& node) {
      Activation activation = usual;
      if (usual.type == gelu && node.choice("approximate", {"none", "tanh"}) == 1)
        activation.type = gelu_tanh;
      if (usual.type == hard_sigmoid) activation.b = node.real("beta", usual.b);
      if (usual.a != 0 && usual.type != tanh) activation.a = node.real("alpha", usual.a);
      return ValueIds{node.builder.activate(node.input(0), activation)};
    };
  }
  for (auto& [type, translation] : all) {
    translation = [of_floats = translation](OnnxNode& node) {
      node.require_floats();
      if (element_count(node.shape()) == 0) reject("fuselab computes no empty tensors");
      return of_floats(node);
    };
  }
  return all;
}

}  // namespace fuselab
