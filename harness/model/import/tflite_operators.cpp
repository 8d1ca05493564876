// TFLite's operators that compute.
#include "harness/model/import/layers.h"
#include "harness/model/import/tflite_node.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

Activation fused_activation(tflite::Fused fused) {
  using enum ActivationType;
  static const std::array<Activation, 5> activations{
      {{}, {relu}, {lu_brelu, 1, -1}, {brelu, 6}, {tanh, 1, 1}}};
  const auto number = static_cast<std::size_t>(static_cast<std::uint8_t>(fused));
  if (number >= activations.size()) throw UnknownForm(fmt::format("with the fused activation {}", number));
  return activations.at(number);
}

template <typename Options>
ValueIds convolve(TfliteNode& node, const char* op, const Options& options, std::int64_t channel_axis) {
  Case c = default_case(operator_named(op));
  c.fields["stride"] = positive_pair("strides", options.stride_h(), options.stride_w());
  c.fields["dilation"] = positive_pair("dilations", options.dilation_h(), options.dilation_w());
  c.fields["padding"] = std::string(options.padding() == tflite::Padding::SAME ? "same" : "valid");
  c.activation = fused_activation(options.fused());
  const ValueIds inputs{node.input(), node.input(1, channel_axis), node.optional_input(2)};
  if (node.shape().size() != 4 || node.shape(1).size() != 4)
    reject("its input and its weights need four axes");
  if (c.fields.contains("groups"))
    c.fields["groups"] = std::max<std::int64_t>(1, node.shape()[3] / node.shape(1)[3]);
  return node.builder.add_operator(std::move(c), inputs, {node.result()});
}

ValueIds translate_fully_connected(TfliteNode& node) {
  const tflite::Dense* options = node.source.options_as_Dense();
  if (options != nullptr && options->weights_format() != 0) throw UnknownForm("with shuffled weights");
  const ValueIds inputs{node.input(), node.input(1, 0), node.optional_input(2)};
  const Shape weights = node.shape(1);
  if (weights.size() != 2) reject("its weights need two axes, not {}", shape_text(weights));
  Case c = default_case(operator_named("fully_connected"));
  c.shape = reshape_op(node.shape(), {-1, weights[1]}).shape;
  c.activation = options != nullptr ? fused_activation(options->fused()) : Activation{};
  Value result = node.result();
  const bool keeps_axes =
      options != nullptr && options->keeps_axes() && extent_from_last(node.shape(), 0) == weights[1];
  result.shape = keeps_axes ? with_rank(node.shape(), 1) : c.shape;
  result.shape.back() = weights[0];
  return node.builder.add_reshaping(std::move(c), inputs, std::vector{result});
}

ValueIds translate_transposed_conv(TfliteNode& node) {
  const auto& options = required_options(node.source.options_as_TransposedConv());
  const Shape to = node.wholes(0);
  if (to.size() != 4) reject("its output needs four axes");
  node.image(1);
  const ValueId made = upsample(node, {node.input(2), node.input(1), node.optional_input(3)},
                                positive_pair("strides", options.stride_h(), options.stride_w()),
                                options.padding() == tflite::Padding::SAME, {to[1], to[2]});
  return {with_fused(node, made, options.fused())};
}

ValueIds pool_of_node(TfliteNode& node, bool is_max) {
  const auto& options = required_options(node.source.options_as_Pool());
  Pooling pooling{is_max, Layout::nhwc, positive_pair("window", options.size_h(), options.size_w()),
                  positive_pair("strides", options.stride_h(), options.stride_w())};
  if (options.padding() == tflite::Padding::SAME)
    pooling.pads = same_pads(node.image(0), pooling.size, pooling.stride, pooling.dilation);
  return {with_fused(node, add_pool(node.builder, node.input(), pooling), options.fused())};
}

ValueId combined(TfliteNode& node, const char* function, ValueId left, ValueId right,
                 const Activation& activation) {
  Case c = default_case(operator_named("elementwise"));
  c.fields["function"] = std::string(function);
  c.activation = activation;
  return node.builder.add_operator(std::move(c), {left, right}, {node.result()}).front();
}

TfliteTranslation arithmetic_of(const char* function) {
  return [=](TfliteNode& node) -> ValueIds {
    tflite::Fused fused = tflite::Fused::NONE;
    for (const tflite::OnlyFused* options : {node.source.options_as_Add(), node.source.options_as_Sub(),
                                             node.source.options_as_Mul(), node.source.options_as_Div()}) {
      if (options != nullptr) fused = options->fused();
    }
    const ValueId left = node.input(0);
    return {combined(node, function, left, node.input(1), fused_activation(fused))};
  };
}

ValueIds activated(TfliteNode& node, const Activation& activation) {
  Case c = default_case(operator_named("activation"));
  c.activation = activation;
  return node.builder.add_operator(std::move(c), {node.input()}, {node.result()});
}

// For what is put together from several nodes, whose inner values would have no scale of their own.
ValueId float_input(const TfliteNode& node) {
  const ValueId input = node.input();
  if (!is_float(node.builder[input].dtype)) reject("it needs floats");
  return input;
}

float real_option(const tflite::Real* options) {
  if (!std::isfinite(required_options(options).value())) reject("its option is no finite number");
  return options->value();
}

TfliteTranslation reduction_of(const std::string& name) {
  return [=](TfliteNode& node) -> ValueIds {
    const tflite::Flag* keeps = node.source.options_as_Reducer();
    return {add_reduction(node.builder, name, node.input(), node.wholes(1),
                          keeps != nullptr && keeps->value(), Layout::nhwc, node.result())};
  };
}

TfliteTranslations layer_translations() {
  TfliteTranslations all{{"FULLY_CONNECTED", translate_fully_connected},
                         {"TRANSPOSE_CONV", translate_transposed_conv}};
  all["CONV_2D"] = [](TfliteNode& node) {
    return convolve(node, "conv", required_options(node.source.options_as_Conv()), 0);
  };
  all["DEPTHWISE_CONV_2D"] = [](TfliteNode& node) {
    return convolve(node, "depthwise", required_options(node.source.options_as_Depthwise()), 3);
  };
  all["MAX_POOL_2D"] = [](TfliteNode& node) { return pool_of_node(node, true); };
  all["AVERAGE_POOL_2D"] = [](TfliteNode& node) { return pool_of_node(node, false); };
  all["BATCH_MATMUL"] = [](TfliteNode& node) -> ValueIds {
    const tflite::MatMul* options = node.source.options_as_MatMul();
    const ValueId left = float_input(node);
    return {add_matmul(node.builder, left, node.input(1), options != nullptr && options->transposes_left(),
                       options != nullptr && options->transposes_right())};
  };
  all["SOFTMAX"] = [](TfliteNode& node) -> ValueIds {
    const std::size_t last = axis_of(-1, node.shape().size());
    return {add_softmax(node.builder, float_input(node), last, last,
                        real_option(node.source.options_as_Softmax()))};
  };
  all["LOG_SOFTMAX"] = [](TfliteNode& node) {
    return ValueIds{add_log_softmax(node.builder, float_input(node), {-1})};
  };
  all["RSQRT"] = [](TfliteNode& node) -> ValueIds {
    const ValueId root = node.builder.activate(float_input(node), {ActivationType::sqrt});
    return {node.builder.combine("div", node.builder.number_like(root, 1), root)};
  };
  all["L2_NORMALIZATION"] = [](TfliteNode& node) -> ValueIds {
    GraphBuilder& builder = node.builder;
    const ValueId input = float_input(node);
    const ValueId squares = builder.activate(input, {ActivationType::square});
    const ValueId length = builder.activate(add_reduction(builder, "sum", squares, {-1}, true, Layout::nhwc),
                                            {ActivationType::sqrt});
    return {builder.combine("div", input, builder.combine("max", length, builder.number_like(input, 1e-6)))};
  };
  all["ADD_N"] = [](TfliteNode& node) -> ValueIds {
    ValueId sum = float_input(node);
    for (std::size_t index = 1; index < node.inputs.size(); ++index)
      sum = node.builder.combine("add", sum, node.input(index));
    return {sum};
  };
  all["SELECT"] = [](TfliteNode& node) -> ValueIds {
    // A vector of conditions runs along the first axis.
    Shape shape = node.shape();
    shape.resize(node.shape(1).size(), 1);
    return {node.builder.apply(
        "where", {node.builder.reshape(node.input(), shape), node.input(1), node.input(2)}, node.result())};
  };
  all["LEAKY_RELU"] = [](TfliteNode& node) {
    return activated(node, {ActivationType::lrelu, real_option(node.source.options_as_LeakyRelu())});
  };
  all["GELU"] = [](TfliteNode& node) {
    const tflite::Flag* is_approximate = node.source.options_as_Gelu();
    return activated(node, {is_approximate != nullptr && is_approximate->value() ? ActivationType::gelu_tanh
                                                                                 : ActivationType::gelu});
  };
  return all;
}

}  // namespace

ValueId with_fused(TfliteNode& node, ValueId value, tflite::Fused fused) {
  return fused == tflite::Fused::NONE ? value : node.builder.activate(value, fused_activation(fused));
}

TfliteTranslations tflite_operators() {
  using enum ActivationType;
  using Table = std::map<std::string, const char*>;
  TfliteTranslations all = layer_translations();
  for (const auto& [type, function] : Table{{"ADD", "add"},
                                            {"SUB", "sub"},
                                            {"MUL", "mul"},
                                            {"DIV", "div"},
                                            {"MINIMUM", "min"},
                                            {"MAXIMUM", "max"},
                                            {"POW", "pow"},
                                            {"PRELU", "prelu"},
                                            {"SQUARED_DIFFERENCE", "squared_diff"}})
    all[type] = arithmetic_of(function);
  for (const auto& [type, name] : Table{{"MEAN", "mean"},
                                        {"SUM", "sum"},
                                        {"REDUCE_PROD", "prod"},
                                        {"REDUCE_MAX", "max"},
                                        {"REDUCE_MIN", "min"},
                                        {"REDUCE_ANY", "max"},
                                        {"REDUCE_ALL", "min"},
                                        {"ARG_MAX", "arg_max"},
                                        {"ARG_MIN", "arg_min"}})
    all[type] = reduction_of(name);
  for (const auto& [type, activation] : std::map<std::string, Activation>{{"RELU", {relu}},
                                                                          {"RELU6", {brelu, 6}},
                                                                          {"RELU_N1_TO_1", {lu_brelu, 1, -1}},
                                                                          {"RELU_0_TO_1", {brelu, 1}},
                                                                          {"LOGISTIC", {logistic}},
                                                                          {"TANH", {tanh, 1, 1}},
                                                                          {"HARD_SWISH", {hard_swish}},
                                                                          {"ELU", {elu, 1}},
                                                                          {"ABS", {abs}},
                                                                          {"SQUARE", {square}},
                                                                          {"SQRT", {sqrt}},
                                                                          {"NEG", {linear, -1, 0}}})
    all[type] = [activation = activation](TfliteNode& node) { return activated(node, activation); };
  Table functions{{"QUANTIZE", "convert"}, {"DEQUANTIZE", "convert"}, {"CAST", "convert"},
                  {"SELECT_V2", "where"},  {"LOGICAL_AND", "and"},    {"LOGICAL_OR", "or"},
                  {"LOGICAL_NOT", "not"}};
  for (const char* name : {"exp", "log", "sin", "cos", "floor", "ceil", "round", "sign", "equal", "not_equal",
                           "less", "less_equal", "greater", "greater_equal"})
    functions[to_upper(name)] = name;
  for (const auto& [type, function] : functions) {
    all[type] = [function = function](TfliteNode& node) -> ValueIds {
      // A cast to booleans compares.
      if (node.result().drawn_from && function == std::string_view("convert"))
        return {node.builder.apply("not_equal", {node.input(), node.builder.number_like(node.input(), 0)},
                                   node.result())};
      return {node.builder.apply(function, node.all_inputs(), node.result())};
    };
  }
  return all;
}

}  // namespace fuselab
