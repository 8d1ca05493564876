#include <gtest/gtest.h>

#include "harness/gate/probe_list.h"
#include "harness/spec/case_json.h"
#include "harness/spec/macros.h"
#include "harness/spec/npy.h"
#include "helpers.h"

namespace fuselab {
namespace {

Case layer_with(const std::string& members) {
  return parse_case(R"({"op": "fully_connected", "shape": [1, 2], "out_channels": 1, )" + members + "}");
}

TEST(Bf16, RoundsOnceToNearestEven) {
  EXPECT_EQ(nearest(1 + 0x1p-8, DType::bf16), 1);
  EXPECT_EQ(nearest(1 + 3 * 0x1p-8, DType::bf16), 1 + 0x1p-6);
  EXPECT_EQ(nearest(1 + 0x1p-8 + 0x1p-40, DType::bf16), 1 + 0x1p-7);
  EXPECT_EQ(nearest(-1 - 3 * 0x1p-8 + 0x1p-40, DType::bf16), -1 - 0x1p-7);
  EXPECT_EQ(nearest(0x1.ffp127, DType::bf16), kInfinity);
  for (std::uint32_t bits = 0; bits < 0x10000; ++bits) {
    const float value = bfloat_to_float(bits);
    ASSERT_TRUE(std::isnan(value) ? std::isnan(nearest(value, DType::bf16))
                                  : double_to_bfloat(value) == bits);
  }
}

TEST(Bf16, IsSavedAsFloatsAndReadAsMlDtypesSavesIt) {
  const List values{1.5, -0x1.02p100};
  const std::string saved = npy_content({DType::bf16, values}, {2});
  EXPECT_NE(saved.find("<f4"), std::string::npos);
  EXPECT_EQ(parse_npy(saved).values, values);
  const std::string raw = replaced(npy_content({DType::s16, List{0x3fc0, 0x4000}}, {2}), "<i2", "<V2");
  EXPECT_EQ(parse_npy(raw).values, (List{1.5, 2}));
}

TEST(Dtypes, HaveOneSpelling) {
  const Case mixed = layer_with(R"("dtypes": {"Weights": "F16", "src": "f32"})");
  EXPECT_EQ(case_id(mixed), "fully_connected/f32/1x2/weights=f16,out_channels=1");
  EXPECT_EQ(parse_case(case_text(mixed)), mixed);
  const Case plain = layer_with(R"("dtypes": {"weights": "f32"})");
  EXPECT_EQ(case_id(plain), "fully_connected/f32/1x2/out_channels=1");
  EXPECT_NE(probe_group_of(mixed), probe_group_of(plain));
}

TEST(Dtypes, ThatMeanNothingAreRefused) {
  const std::vector<std::pair<std::string, std::string>> rows{
      {R"("dtypes": {"weights": "qasymm8"})",
       "dtypes.weights: with the dtype f32, weights needs a float type"},
      {R"("dtype": "qasymm8", "dtypes": {"dst": "u8"})", "dst needs a quantized type, which u8 is not"},
      {R"("dtype": "qasymm8", "dtypes": {"bias": "s16"})", "the bias is s32"},
      {R"("dtype": "qasymm8_signed", "per_channel": true, "dtypes": {"weights": "qasymm8"})",
       "per-channel weights are"},
      {R"("dtypes": {"scales": "f16"})", "scales"}};
  for (const auto& row : rows)
    EXPECT_NE(complaint([&] { layer_with(row.first); }).find(row.second), std::string::npos) << row.first;
  EXPECT_NE(complaint([] {
              parse_case(R"({"op": "activation", "shape": [2], "in_place": true, "dtypes": {"dst": "f16"}})");
            }).find("in place, src must have the output's type"),
            std::string::npos);
}

TEST(Dtypes, AreClaimedOnlyAsListed) {
  const auto refusal = [](const std::string& supports, const std::string& members) {
    return unsupported_field(parse_manifest("fully_connected", R"("supports": )" + supports),
                             ResolvedCase(layer_with(members)))
        .value_or("");
  };
  const std::string halves = R"("dtypes": {"weights": "f16"})";
  EXPECT_EQ(refusal("{}", halves), "dtypes");
  EXPECT_EQ(refusal(R"({"dtypes": {"weights": ["f16"]}})", halves), "");
  EXPECT_EQ(refusal(R"({"dtypes": {"weights": ["f16"]}})", R"("dtype": "f16")"), "");
  EXPECT_EQ(refusal(R"({"dtypes": {"weights": ["f16"]}})", R"("dtype": "f32")"), "dtypes");
  EXPECT_EQ(refusal(R"({"dtypes": {"bias": ["f16"]}})", R"("has_bias": false)"), "");
}

TEST(Dtypes, ReachOnlyTheKernelsThatAsk) {
  const auto macros = [](const std::string& members, const std::string& types) {
    const Manifest kernel = parse_manifest("fully_connected", members);
    return macros_for(Binding({&kernel, {0}}, ResolvedCase(layer_with(types))));
  };
  const Macros mixed =
      macros(R"("supports": {"dtypes": {"weights": "bf16"}}, "defines": {"B": "weights.dtype == bf16"})",
             R"("dtypes": {"weights": "bf16"})");
  EXPECT_EQ(mixed.at("WEIGHTS_TYPE") + mixed.at("SRC_TYPE") + mixed.at("B"), "ushortfloat1");
  const Macros released =
      macros(R"("parameters": {"s8": [0]}, "let": {"bf16": "s8 + 7"}, "defines": {"B": "bf16"})",
             R"("dtype": "f32")");
  EXPECT_FALSE(released.contains("WEIGHTS_TYPE"));
  EXPECT_EQ(released.at("B"), "7");
}

TEST(Dtypes, GiveEachTensorItsOwnRounding) {
  const auto output = [](const std::string& members, const Precision& precision = {}) {
    return evaluate(layer_with(members), {{1 + 0x1p-10, 0x1p-20}, {1, 1}, {0}}, precision).front();
  };
  const double exact = 1 + 0x1p-10 + 0x1p-20;
  EXPECT_FALSE(output(R"("dtypes": {"weights": "bf16"})").accepts(0, exact - 0x1p-20));
  // A subnormal half may be flushed.
  EXPECT_TRUE(output(R"("dtypes": {"src": "f16"})").accepts(0, exact - 0x1p-20));
  EXPECT_FALSE(output(R"("dtype": "f16", "dtypes": {"dst": "f32"})").accepts(0, 1));
  EXPECT_TRUE(output(R"("dtypes": {"dst": "bf16"})").accepts(0, 1));
  EXPECT_FALSE(output(R"("dtypes": {"dst": "bf16"})").accepts(0, 1 + 0x1p-6));
  // Half arithmetic rounds a float on its way in.
  EXPECT_GT(output(R"("dtype": "f16", "dtypes": {"weights": "f32"})", {.half_arithmetic = true}).bound[0],
            output(R"("dtype": "f16")", {.half_arithmetic = true}).bound[0]);
}

TEST(Dtypes, StayWithinHalfForHalfArithmetic) {
  for (const std::string type : {"f32", "bf16"}) {
    const ResolvedCase resolved(parse_case(
        R"({"op": "activation", "shape": [2000], "dtype": "f16", "dtypes": {"src": ")" + type + "\"}}"));
    const TestVector test = make_test_vector(resolved, {InputKind::wide, {.half_arithmetic = true}});
    EXPECT_EQ(std::ranges::max(test.tensors().inputs[0].values()), type == "f32" ? 65504 : 65280);
  }
}

TEST(Dtypes, LetIntegersWidenAndNarrow) {
  const std::string product = R"({"op": "elementwise", "function": "mul", "shape": [2], "dtype": "s8", )";
  const std::vector<List> operands{{-128, 100}, {-128, -2}};
  EXPECT_EQ(results(product + R"("policy": "saturate"})", operands), (List{127, -128}));
  EXPECT_EQ(results(product + R"("policy": "wrap"})", operands), (List{0, 56}));
  EXPECT_EQ(results(product + R"("dtypes": {"dst": "s16"}})", operands), (List{16384, -200}));
  EXPECT_EQ(results(product + R"("dtypes": {"dst": "u8"}})", operands), (List{255, 0}));
}

}  // namespace
}  // namespace fuselab
