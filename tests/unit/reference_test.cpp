// Values worked out by hand.
#include <gtest/gtest.h>

#include "helpers.h"

namespace fuselab {
namespace {

double activate(const std::string& activation, double x, const std::string& dtype = "f32") {
  return results(
      R"({"op": "activation", "shape": [1], "dtype": ")" + dtype + R"(", "activation": )" + activation + "}",
      {{x}})[0];
}

List combine(const std::string& members, const List& left, const List& right) {
  return results(R"({"op": "elementwise", "shape": [)" + std::to_string(left.size()) + "], " + members + "}",
                 {left, right});
}

TEST(Reference, Activations) {
  const std::vector<std::tuple<std::string, double, double>> rows{
      {R"("identity")", -2.5, -2.5},
      {R"("logistic")", 2, 0.880797078},
      {R"("logistic")", -110.563, 0},
      {R"("tanh")", 0.0007, 0.00069999989},
      {R"({"type": "tanh", "a": 2, "b": 0.5})", 1, 0.924234315},
      {R"("relu")", -3, 0},
      {R"("relu6")", 7, 6},
      {R"("relu1")", -7, -1},
      {R"({"type": "lu_brelu", "a": 6, "b": 2})", 1, 2},
      {R"({"type": "lrelu", "a": 0.1})", -1, -0.1},
      {R"("srelu")", 0, 0.693147181},
      {R"("srelu")", 100, 100},
      {R"("abs")", -4, 4},
      {R"("square")", -3, 9},
      {R"("sqrt")", 6.25, 2.5},
      {R"({"type": "linear", "a": 3, "b": -1})", 2, 5},
      {R"("elu")", -1, -0.632120559},
      {R"("hard_swish")", 1, 0.666666667},
      {R"("hard_swish")", -4, 0},
      {R"({"type": "swish", "a": 2})", 1, 0.880797078},
      {R"("gelu")", 1, 0.841344746},
      {R"("gelu")", -1, -0.158655254},
      {R"("gelu_tanh")", 1, 0.841191991},
      {R"("gelu_tanh")", -3, -0.00363739208},
      {R"("hard_sigmoid")", 1, 0.7},
      {R"("hard_sigmoid")", 3, 1},
      {R"({"type": "hard_sigmoid", "a": 0.25})", -1, 0.25},
  };
  for (const auto& [activation, x, wanted] : rows)
    EXPECT_NEAR(activate(activation, x), wanted, 1e-7 * std::abs(wanted) + 1e-30) << activation;
  EXPECT_EQ(activate(R"("srelu")", 12, "f16"), 12);
  EXPECT_EQ(activate(R"({"type": "linear", "a": 0.3333333333333333, "b": 0})", 1), 0.333333343F);
}

TEST(Reference, ElementwiseFunctions) {
  const std::vector<std::pair<std::string, List>> rows{{"add", {1, 4.5}},
                                                       {"sub", {-5, 3.5}},
                                                       {"mul", {-6, 2}},
                                                       {"div", {-2.0F / 3, 8}},
                                                       {"min", {-2, 0.5}},
                                                       {"max", {3, 4}},
                                                       {"squared_diff", {25, 12.25}},
                                                       {"pow", {-8, 2}},
                                                       {"prelu", {-6, 4}}};
  for (const auto& [function, wanted] : rows)
    EXPECT_EQ(combine(R"("function": ")" + function + "\"", {-2, 4}, {3, 0.5}), wanted) << function;
}

TEST(Reference, BroadcastKeepsTheOperandsInOrder) {
  EXPECT_EQ(results(R"({"op": "elementwise", "function": "sub", "shape": [2, 1], "rhs_shape": [3]})",
                    {{10, 20}, {1, 2, 3}}),
            (List{9, 8, 7, 19, 18, 17}));
}

TEST(Reference, IntegersSaturateOrWrap) {
  EXPECT_EQ(combine(R"("function": "add", "dtype": "u8")", {200, 1}, {100, 2}), (List{255, 3}));
  EXPECT_EQ(combine(R"("function": "add", "dtype": "u8", "policy": "wrap")", {200}, {100}), (List{44}));
  EXPECT_EQ(combine(R"("function": "sub", "dtype": "s16", "policy": "wrap")", {-32768}, {1}), (List{32767}));
  EXPECT_EQ(combine(R"("function": "mul", "dtype": "s32", "policy": "wrap")", {2147483647}, {2147483647}),
            (List{1}));
  EXPECT_EQ(combine(R"("function": "squared_diff", "dtype": "s32")", {2147483647}, {-2147483648.0}),
            (List{2147483647}));
  EXPECT_EQ(combine(R"("function": "div", "dtype": "s32")", {-7, 7}, {2, -2}), (List{-3, -3}));
}

TEST(Reference, QuantizedValuesRoundAndNeverTruncate) {
  const Case c = parse_case(R"({"op": "activation", "shape": [1], "dtype": "qasymm8",
      "quantization": {"src": {"scale": 0.25, "zero_point": 3}, "dst": {"scale": 1, "zero_point": 0}}})");
  const Expected expected = evaluate(c, {{10}}).front();
  EXPECT_TRUE(expected.accepts(0, 2));
  EXPECT_FALSE(expected.accepts(0, 1));
}

TEST(Reference, BatchNormFollowsTheLayout) {
  const std::vector<List> inputs{{1, 2, 3, 4}, {1, 2}, {3, 0}, {2, 3}, {10, 20}};
  EXPECT_EQ(results(R"({"op": "batch_norm", "shape": [1, 1, 2, 2], "epsilon": 1})", inputs),
            (List{10, 20, 12, 26}));
  EXPECT_EQ(results(R"({"op": "batch_norm", "shape": [1, 2, 1, 2], "epsilon": 1, "layout": "nchw"})", inputs),
            (List{10, 11, 23, 26}));
}

TEST(Reference, FoldScalesEachOutputChannel) {
  const std::vector<List> inputs{{1, 2, 3, 4}, {5, 6}, {1, 2}, {3, 0}, {4, 3}, {10, 20}};
  const std::vector<Expected> conv =
      evaluate(parse_case(R"({"op": "fold_batch_norm", "shape": [2, 1, 1, 2], "epsilon": 1})"), inputs);
  EXPECT_EQ(conv[0].value, (List{2, 4, 9, 12}));
  EXPECT_EQ(conv[1].value, (List{18, 32}));
  EXPECT_EQ(
      results(R"({"op": "fold_batch_norm", "into": "depthwise", "shape": [1, 2, 2], "epsilon": 1})", inputs),
      (List{2, 6, 6, 12}));
}

TEST(Reference, DepthwiseDilatesAndPads) {
  List corner(25);
  corner.back() = 1;
  EXPECT_EQ(
      results(
          R"({"op": "depthwise", "shape": [1, 5, 5, 1], "kernel_size": [3, 3], "dilation": [2, 2], "has_bias": false})",
          {corner, List(9, 1)}),
      (List{1}));
  // SAME puts the odd element of padding at the right.
  EXPECT_EQ(
      results(
          R"({"op": "depthwise", "shape": [1, 1, 4, 1], "kernel_size": [1, 3], "stride": [1, 2], "padding": "same"})",
          {{1, 2, 3, 4}, {1, 10, 100}, {0.5}}),
      (List{321.5, 43.5}));
  EXPECT_EQ(
      results(
          R"({"op": "depthwise", "shape": [1, 1, 1, 2], "kernel_size": [1, 1], "depth_multiplier": 2, "has_bias": false})",
          {{1, 10}, {1, 2, 3, 4}}),
      (List{1, 2, 30, 40}));
}

TEST(Reference, QuantizedPaddingIsTheZeroPoint) {
  EXPECT_EQ(
      results(
          R"({"op": "depthwise", "dtype": "qasymm8", "shape": [1, 1, 1, 1], "kernel_size": [3, 3], "padding": "same", "has_bias": false,
      "quantization": {"src": {"scale": 1, "zero_point": 128}, "weights": {"scale": 1}, "dst": {"scale": 1, "zero_point": 7}}})",
          {{128}, List(9, 1)}),
      (List{7}));
}

TEST(Reference, RequantisationSaturatesAndGoesByChannel) {
  const std::string start =
      R"({"op": "fully_connected", "dtype": "qasymm8_signed", "shape": [1, 1], "out_channels": 2,
      "quantization": {"src": {"scale": 1}, "dst": {"scale": 1, "zero_point": 1}, )";
  EXPECT_EQ(results(start + R"("weights": {"scale": 1}}})", {{0}, {0, 0}, {32767, -32768}}),
            (List{127, -128}));
  EXPECT_EQ(results(start + R"("weights": {"scales": [1, 2]}}})", {{5}, {2, 2}, {0, 0}}), (List{11, 21}));
}

TEST(Reference, ConvWeightsFollowTheLayout) {
  const std::string start =
      R"({"op": "conv", "kernel_size": [1, 2], "out_channels": 1, "has_bias": false, "shape": {"h": 1, "w": 2, "c": 2}, )";
  EXPECT_EQ(results(start + R"("layout": "nhwc"})", {{1, 2, 3, 4}, {1, 10, 100, 1000}}), (List{4321}));
  EXPECT_EQ(results(start + R"("layout": "nchw"})", {{1, 3, 2, 4}, {1, 100, 10, 1000}}), (List{4321}));
}

TEST(Reference, ALongHalfSumDoesNotStall) {
  const Case c = parse_case(
      R"({"op": "fully_connected", "dtype": "f16", "shape": [1, 4096], "out_channels": 1, "has_bias": false})");
  const Expected expected = evaluate(c, {List(4096, 1), List(4096, 1)}, {.half_arithmetic = true}).front();
  EXPECT_TRUE(expected.accepts(0, 4096));
  EXPECT_FALSE(expected.accepts(0, 2048));
}

TEST(Reference, YoloCopiesWidthAndHeight) {
  EXPECT_EQ(results(R"({"op": "yolo", "shape": [1, 1, 1, 12], "classes": 1, "activation": "logistic"})",
                    {List(12, 0)}),
            (List{0.5, 0.5, 0, 0, 0.5, 0.5, 0.5, 0.5, 0, 0, 0.5, 0.5}));
}

TEST(Reference, AddMulAddLeavesTheSumUnactivated) {
  const std::vector<Expected> outputs =
      evaluate(parse_case(R"({"op": "add_mul_add", "shape": [2, 2], "activation": "relu"})"),
               {{1, 2, -3, 4}, {1, 1, 1, 1}, {2, 10}, {1, -1}});
  EXPECT_EQ(outputs[0].value, (List{5, 29, 0, 49}));
  EXPECT_EQ(outputs[1].value, (List{2, 3, -2, 5}));
}

TEST(Reference, AddMulAddDoesNotRequantiseTheSum) {
  // Through the coarse sum, 3 would become 4, and the result 40.
  EXPECT_EQ(results(R"({"op": "add_mul_add", "dtype": "qasymm8", "shape": [1], "quantization":
      {"lhs": {"scale": 1}, "rhs": {"scale": 1}, "sum": {"scale": 4}, "dst": {"scale": 1}}})",
                    {{1}, {2}, {10}, {0}}),
            (List{30}));
}

}  // namespace
}  // namespace fuselab
