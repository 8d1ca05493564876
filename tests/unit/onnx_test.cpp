// ONNX's own outputs must pass the reference's bound, as a kernel's would. Each translation gives
// false for a case that no operator of fuselab covers.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "onnx_vectors.h"

namespace fuselab {
namespace {

constexpr int kFloat = 1;
constexpr int kUint8 = 2;

std::string listed(const auto& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

void expect_agreement(const OnnxVector& vector, const std::string& members, const std::vector<Array>& inputs,
                      const List& output) {
  std::vector<List> values;
  values.reserve(inputs.size());
  for (const Array& input : inputs) values.push_back(input.values);
  const Expected expected =
      evaluate(parse_case(fmt::format(R"({{"shape": {}, {}}})", listed(inputs[0].shape), members)), values)
          .front();
  ASSERT_EQ(expected.size(), output.size()) << vector.name;
  for (std::int64_t index = 0; index < expected.size(); ++index) {
    ASSERT_EQ(expected.bound[index] == kInfinity, std::isnan(output[index]))
        << vector.name << " at " << index;
    ASSERT_TRUE(expected.accepts(index, output[index]))
        << vector.name << " at " << index << ": " << output[index] << " against " << expected.value[index];
  }
}

// As given, and with every four-dimensional tensor turned to NHWC.
void expect_agreement_in_both_layouts(const OnnxVector& vector, const std::string& members,
                                      std::vector<Array> inputs, const Array& output) {
  expect_agreement(vector, members + R"(, "layout": "nchw")", inputs, output.values);
  for (Array& input : inputs) {
    if (input.shape.size() == 4) input = transposed(input, {0, 2, 3, 1});
  }
  expect_agreement(vector, members, inputs, transposed(output, {0, 2, 3, 1}).values);
}

// Rows of one for a signal, and depth folded into the rows for a volume.
Array as_image(Array array) {
  const std::int64_t width = array.shape.back();
  array.shape = {array.shape[0], array.shape[1],
                 std::ssize(array.values) / (array.shape[0] * array.shape[1] * width), width};
  return array;
}

bool check_activation(const OnnxVector& vector) {
  const std::map<std::string, std::string> plain{
      {"Relu", "relu"},      {"Sigmoid", "logistic"},     {"Tanh", "tanh"},
      {"Softplus", "srelu"}, {"HardSwish", "hard_swish"}, {"Abs", "abs"},
      {"Sqrt", "sqrt"},      {"Identity", "identity"}};
  const double highest = traits(DType::f32).highest;
  std::string activation;
  if (vector.op == "Clip") {
    activation =
        fmt::format(R"("lu_brelu", "a": {}, "b": {})", vector.attribute("max", vector.scalar(2, highest)),
                    vector.attribute("min", vector.scalar(1, -highest)));
  } else if (vector.op == "Elu" || vector.op == "LeakyRelu") {
    activation = fmt::format(R"("{}", "a": {})", vector.op == "Elu" ? "elu" : "lrelu",
                             vector.attribute("alpha", vector.op == "Elu" ? 1 : 0.01));
  } else {
    activation = "\"" + plain.at(vector.op) + "\"";
  }
  const char* type = vector.output.type == kFloat
                         ? R"("f32")"
                         : R"("qasymm8_signed", "quantization": {"src": {"scale": 1}, "dst": {"scale": 1}})";
  expect_agreement(
      vector,
      fmt::format(R"("op": "activation", "activation": {{"type": {}}}, "dtype": {})", activation, type),
      {vector.inputs[0]}, vector.output.values);
  return true;
}

bool check_elementwise(const OnnxVector& vector) {
  const std::map<int, std::string> types{{kFloat, "f32"}, {10, "f16"}, {2, "u8"}, {5, "s16"}, {6, "s32"}};
  if (vector.inputs.size() != 2 || !types.contains(vector.output.type) ||
      (vector.op == "Pow" && vector.output.type != kFloat))
    return false;
  std::vector<Array> inputs = vector.inputs;
  // Before opset 7, PRelu's slopes went by the channel, the second axis.
  if (vector.op == "PRelu" && vector.opset < 7) inputs[1].shape.resize(inputs[0].shape.size() - 1, 1);
  const std::string type =
      vector.op == "Div" && vector.output.type != kFloat ? "s32" : types.at(vector.output.type);
  expect_agreement(
      vector,
      fmt::format(
          R"("op": "elementwise", "policy": "wrap", "function": "{}", "dtype": "{}", "rhs_shape": {})",
          vector.op == "Sum" ? "add" : vector.op, type, listed(inputs[1].shape)),
      inputs, vector.output.values);
  return true;
}

bool check_batch_norm(const OnnxVector& vector) {
  if (vector.attribute("training_mode", 0) != 0) return false;
  const std::vector<Array>& in = vector.inputs;
  expect_agreement_in_both_layouts(
      vector, fmt::format(R"("op": "batch_norm", "epsilon": {})", vector.attribute("epsilon", 1e-5)),
      {as_image(in[0]), in[3], in[4], in[1], in[2]}, as_image(vector.output));
  return true;
}

// The operands of a product, as an operator with weights takes them.
struct Weighted {
  std::vector<Array> inputs;
  Array output;
  std::string members;

  explicit Weighted(const OnnxVector& vector)
      : inputs{vector.inputs[0], vector.inputs[1]}, output(vector.output) {
    std::array<std::pair<double, double>, 3> parameters{};
    if (vector.op.starts_with("QLinear")) {
      inputs[1] = vector.inputs[3];
      parameters = {{{vector.scalar(1, 1), vector.scalar(2, 0)},
                     {vector.scalar(4, 1), vector.scalar(5, 0)},
                     {vector.scalar(6, 1), vector.scalar(7, 0)}}};
    } else if (vector.op.ends_with("Integer")) {
      // The bare accumulators fit eight bits once they are moved up.
      parameters = {{{1, vector.scalar(2, 0)}, {1, vector.scalar(3, 0)}, {1, 150}}};
      for (double& value : output.values) value += 150;
    } else if (vector.has_input(2)) {
      inputs.push_back(vector.inputs[2]);
    }
    members = fmt::format(R"("has_bias": {})", inputs.size() > 2);
    if (vector.output.type == kFloat) return;
    const auto entry = [&](std::size_t index) {
      return fmt::format(R"({{"scale": {}, "zero_point": {}}})", parameters.at(index).first,
                         parameters.at(index).second);
    };
    members += fmt::format(R"(, "dtype": "qasymm8", "quantization": {{"src": {}, "weights": {}, "dst": {}}})",
                           entry(0), entry(1), entry(2));
  }
};

bool check_convolution(const OnnxVector& vector) {
  Weighted product(vector);
  const std::size_t spatial = product.inputs[0].shape.size() - 2;
  const auto groups = static_cast<std::int64_t>(vector.attribute("group", 1));
  if (spatial > 2) return false;
  const bool is_depthwise = groups > 1 && groups == product.inputs[0].shape[1];
  const auto pair = [&](const std::string& key) {
    List values = vector.attributes.contains(key) ? vector.attributes.at(key) : List(spatial, 1);
    values.insert(values.begin(), 2 - spatial, 1);
    return listed(values);
  };
  const List pads = vector.attributes.contains("pads") ? vector.attributes.at("pads") : List(2 * spatial, 0);
  const std::string padding =
      vector.pads_to_same
          ? "\"same\""
          : listed(spatial == 2 ? List{pads[0], pads[2], pads[1], pads[3]} : List{0, 0, pads[0], pads[1]});
  product.inputs[0] = as_image(product.inputs[0]);
  Array& weights = product.inputs[1] = as_image(product.inputs[1]);
  const std::int64_t channels = weights.shape[0];
  const std::string op = !is_depthwise
                             ? fmt::format(R"("conv", "out_channels": {}, "groups": {})", channels, groups)
                             : fmt::format(R"("depthwise", "depth_multiplier": {})", channels / groups);
  if (is_depthwise) std::swap(weights.shape[0], weights.shape[1]);
  expect_agreement_in_both_layouts(
      vector,
      fmt::format(R"("op": {}, "kernel_size": [{}, {}], "stride": {}, "dilation": {}, "padding": {}, {})", op,
                  weights.shape[2], weights.shape[3], pair("strides"), pair("dilations"), padding,
                  product.members),
      product.inputs, as_image(product.output));
  return true;
}

bool check_matrix_product(const OnnxVector& vector) {
  // The signed cases of ONNX 1.17 expect a result to wrap around, where the operator saturates.
  if (vector.op == "QLinearMatMul" && vector.output.type != kUint8) return false;
  Weighted product(vector);
  std::vector<Array>& inputs = product.inputs;
  if (inputs[0].shape.size() != 2) return false;
  if (vector.attribute("transA", 0) != 0) inputs[0] = transposed(inputs[0], {1, 0});
  if (vector.attribute("transB", 0) == 0) inputs[1] = transposed(inputs[1], {1, 0});
  const std::int64_t channels = inputs[1].shape[0];
  for (double& weight : inputs[1].values) weight *= vector.attribute("alpha", 1);
  if (inputs.size() > 2) {
    if (std::ssize(inputs[2].values) > channels) return false;
    inputs[2].values.resize(channels, inputs[2].values[0]);
    for (double& offset : inputs[2].values) offset *= vector.attribute("beta", 1);
  }
  expect_agreement(
      vector, fmt::format(R"("op": "fully_connected", "out_channels": {}, {})", channels, product.members),
      inputs, product.output.values);
  return true;
}

bool check_conversion(const OnnxVector& vector) {
  if (vector.inputs[1].values.size() > 1 || (vector.op == "QuantizeLinear" && vector.output.type != kUint8))
    return false;
  const Quantization quantization{{static_cast<float>(vector.scalar(1, 1))},
                                  static_cast<std::int32_t>(vector.scalar(2, 0))};
  List converted = vector.inputs[0].values;
  for (double& value : converted) {
    value = vector.op == "QuantizeLinear" ? quantization.quantize(value, DType::qasymm8)
                                          : quantization.dequantize(value, Arithmetic({})).value;
  }
  EXPECT_EQ(converted, vector.output.values) << vector.name;
  return true;
}

// For the few cases that newer releases of the package have dropped.
int count_of(const std::string& name) {
  return std::filesystem::exists(Path(ONNX_TEST_DATA) / "node" / name) ? 1 : 0;
}

void expect_at_least(int wanted, const Names& ops, bool (*check)(const OnnxVector&)) {
  const auto checked = std::ranges::count_if(load_onnx_vectors(ops), check);
  testing::Test::RecordProperty("cases", static_cast<int>(checked));
  EXPECT_GE(checked, wanted);
}

TEST(Onnx, Activations) {
  expect_at_least(39,
                  {"Relu", "LeakyRelu", "Sigmoid", "Tanh", "Softplus", "Elu", "HardSwish", "Abs", "Sqrt",
                   "Identity", "Clip"},
                  check_activation);
}
TEST(Onnx, Elementwise) {
  expect_at_least(47 + count_of("test_pow_types_float"),
                  {"Add", "Sum", "Sub", "Mul", "Div", "Min", "Max", "Pow", "PRelu"}, check_elementwise);
}
TEST(Onnx, BatchNorm) { expect_at_least(7, {"BatchNormalization"}, check_batch_norm); }
TEST(Onnx, Convolutions) {
  expect_at_least(29 + count_of("test_basic_convinteger"), {"Conv", "ConvInteger", "QLinearConv"},
                  check_convolution);
}
TEST(Onnx, MatrixProducts) {
  expect_at_least(15, {"Gemm", "MatMul", "MatMulInteger", "QLinearMatMul"}, check_matrix_product);
}
TEST(Onnx, Quantization) { expect_at_least(2, {"QuantizeLinear", "DequantizeLinear"}, check_conversion); }

}  // namespace
}  // namespace fuselab
