// The ONNX operators that work on floats alone. Most become fuselab's own.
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
  if (onnx_pair(node, "kernel_shape", size) != size)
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

ValueIds translate_conv_transpose(OnnxNode& node) {
  GraphBuilder& builder = node.builder;
  const Image image = node.image();
  const Image filters = node.image(1);
  const Shape size{filters.h, filters.w};
  const std::int64_t groups = node.whole("group", 1);
  if (onnx_pair(node, "kernel_shape", size) != size || groups < 1 || filters.n != image.c ||
      image.c % groups != 0)
    reject("weights of {} in {} groups do not suit its kernel_shape and an input of {}",
           shape_text(filters.shape()), groups, shape_text(image.shape()));
  Upsampling upsampling{onnx_pair(node, "strides", {1, 1}), onnx_pair(node, "dilations", {1, 1}), {}, {}};
  const std::size_t mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Shape pads = onnx_stated_pads(node);
  const Shape added = onnx_spatial(node, "output_padding", {0, 0}, 0);
  const Shape stated = onnx_spatial(node, "output_shape", {}, 1);
  for (const std::size_t axis : {0, 1}) {
    const std::int64_t extent = axis == 0 ? image.h : image.w;
    const std::int64_t full = (extent - 1) * upsampling.stride[axis] +
                              (size[axis] - 1) * upsampling.dilation[axis] + 1 + added[axis];
    const std::int64_t kept = !stated.empty() ? stated[axis]
                              : mode >= 2     ? extent * upsampling.stride[axis]
                                              : full - pads[2 * axis] - pads[2 * axis + 1];
    const std::int64_t cut = std::max<std::int64_t>(full - kept, 0);
    upsampling.extents.push_back(kept);
    upsampling.before.push_back(stated.empty() && mode < 2 ? pads[2 * axis]
                                : mode == 2                ? cut / 2
                                                           : cut - cut / 2);
  }
  // The operator has no groups, so each is a node.
  const ValueIds inputs = add_split(builder, builder.transpose(node.input(0), order_into(Layout::nhwc)), 3,
                                    Shape(groups, image.c / groups));
  const ValueIds weights =
      add_split(builder, builder.transpose(node.input(1), {1, 2, 3, 0}), 3, Shape(groups, image.c / groups));
  const ValueIds biases = node.has(2) ? add_split(builder, node.input(2), 0, Shape(groups, filters.c))
                                      : ValueIds(groups, kAbsent);
  ValueIds parts;
  for (std::int64_t group = 0; group < groups; ++group)
    parts.push_back(add_transposed_conv(builder, inputs[group], weights[group], biases[group], upsampling));
  const ValueId whole =
      groups == 1 ? parts.front() : builder.add_host_op(concat_op(builder.shapes(parts), 3), parts);
  return {builder.transpose(whole, order_into(Layout::nchw))};
}

ValueId transposed(OnnxNode& node, ValueId matrix) { return node.builder.transpose(matrix, {1, 0}); }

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

ValueIds translate_matmul(OnnxNode& node) { return {add_matmul(node.builder, node.input(0), node.input(1))}; }

ValueIds translate_layer_norm(OnnxNode& node) {
  GraphBuilder& builder = node.builder;
  const std::size_t first = axis_of(node.whole("axis", -1), node.shape().size());
  const float epsilon = node.real("epsilon", 1e-5F);
  node.asked.insert("stash_type");
  const ValueId input = node.input(0);
  if (node.op == "RMSNormalization")
    return {add_norm(builder, "rms_norm", input, first, epsilon, node.input(1))};
  const ValueId made = add_norm(builder, "layer_norm", input, first, epsilon, node.input(1),
                                node.has(2) ? node.input(2) : kAbsent);
  if (!node.has_further_outputs()) return {made};
  const auto mean_of = [&](ValueId value) {
    return builder.add_host_op(
        reduce_op("mean", node.shape(), counting(static_cast<std::int64_t>(first), std::ssize(node.shape())),
                  true),
        {value});
  };
  const ValueId mean = mean_of(input);
  const ValueId variance = mean_of(builder.combine("squared_diff", input, mean));
  const ValueId root = builder.activate(builder.combine("add", variance, builder.number_like(input, epsilon)),
                                        {ActivationType::sqrt});
  return {made, mean, builder.combine("div", builder.number_like(input, 1), root)};
}

ValueIds translate_instance_norm(OnnxNode& node) {
  if (node.shape().size() < 3) reject("it needs a batch, channels and at least one more axis");
  Shape by_channel(node.shape().size() - 1, 1);
  by_channel.front() = node.shape()[1];
  const ValueId gamma = node.builder.reshape(node.input(1), by_channel);
  const ValueId beta = node.builder.reshape(node.input(2), by_channel);
  return {add_norm(node.builder, "layer_norm", node.input(0), 2, node.real("epsilon", 1e-5F), gamma, beta)};
}

ValueIds translate_softmax(OnnxNode& node) {
  // Older opsets take all axes from that one on together.
  const std::size_t rank = node.shape().size();
  const std::size_t first = axis_of(node.whole("axis", node.opset < 13 ? 1 : -1), rank);
  const std::size_t last = node.opset < 13 ? rank - 1 : first;
  if (node.op == "Softmax") return {add_softmax(node.builder, node.input(0), first, last)};
  return {add_log_softmax(node.builder, node.input(0),
                          counting(static_cast<std::int64_t>(first), static_cast<std::int64_t>(last) + 1))};
}

ValueIds translate_local_response(OnnxNode& node) {
  const std::int64_t size = node.whole("size", 0);
  if (size < 1) reject("its size must be positive");
  return {node.builder.add_host_op(
      local_response_op(node.shape(), size, node.real("bias", 1),
                        node.real("alpha", 1e-4F) / static_cast<double>(size), node.real("beta", 0.75F)),
      {node.input(0)})};
}

ValueIds translate_reciprocal(OnnxNode& node) {
  return {node.builder.combine("div", node.builder.number_like(node.input(0), 1), node.input(0))};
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
  Translations all{{"Conv", with_one_row(translate_conv, 2)},
                   {"ConvTranspose", with_one_row(translate_conv_transpose, 2)},
                   {"LayerNormalization", translate_layer_norm},
                   {"RMSNormalization", translate_layer_norm},
                   {"InstanceNormalization", translate_instance_norm},
                   {"Softmax", translate_softmax},
                   {"LogSoftmax", translate_softmax},
                   {"LRN", translate_local_response},
                   {"Reciprocal", translate_reciprocal},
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
  for (const char* type : {"Exp", "Log", "Erf", "Sin", "Cos", "Tan", "Atan", "Floor", "Ceil", "Round"})
    all[type] = [](OnnxNode& node) {
      return ValueIds{node.builder.apply(to_lower(node.op), {node.input(0)})};
    };
  for (auto& [type, translation] : all) {
    translation = [of_floats = translation](OnnxNode& node) {
      node.require_floats();
      require_elements(node.builder[node.input(0)]);
      return of_floats(node);
    };
  }
  return all;
}

}  // namespace fuselab
