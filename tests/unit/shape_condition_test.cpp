#include "harness/spec/shape_condition.h"

#include <gmock/gmock.h>

#include "harness/spec/launch_plan.h"
#include "helpers.h"

namespace fuselab {
namespace {

const char* const kRows = R"({"op": "activation", "shape": [6, 96]})";
const char* const kStridedWindow =
    R"({"op": "depthwise", "shape": [1, 9, 12, 4], "kernel_size": [3, 5], "stride": [2, 3], "padding": "same"})";

std::string condition_of(const Case& c, const Manifest& kernel) {
  Variant variant{&kernel, {}};
  for (const Parameter& parameter : kernel.parameters) variant.values.push_back(parameter.values.front());
  return ShapeConditions(c).of(variant);
}

std::string condition_of(const char* json, const std::string& members) {
  const Case c = parse_case(json);
  return condition_of(c, parse_manifest(c.op->info().name, members));
}

bool serves(const std::string& condition, const Shape& shape) {
  return Expression(condition, "", condition_scope(shape.size())).evaluate([&](const Symbol& symbol) {
    return symbol.index < shape.size() ? static_cast<double>(shape[symbol.index]) : 1;
  }) == 1;
}

TEST(ShapeCondition, IsShortWhereLittleFollowsTheShape) {
  EXPECT_EQ(
      condition_of(kRows,
                   R"j("args": [{"long": "dst.size"}], "global": ["ceil_div(dst.size, 4)"], "local": [64])j"),
      "1");
  EXPECT_EQ(condition_of(kRows, R"("requires": "dtype == f16 || dst.size % 4 == 0")"), "s0*s1%4==0");
  EXPECT_EQ(
      condition_of(kStridedWindow, R"("global": [1], "args": [{"int": "pad_left"}, {"int": "kernel_h"}])"),
      "1");
}

TEST(ShapeCondition, KeepsWhatADeviceLimitsAtOrBelowWhatWasLaunched) {
  for (const std::string launch :
       {R"("args": [], "global": [1], "local": ["dst.dim0"])",
        R"("args": [], "global": [1], "local": [2, 1, "dst.dim0"])",
        R"("global": [1], "args": [{"local_bytes": "dst.stride1"}])",
        R"("global": [1], "args": [{"image2d": "src", "width": "dst.dim0", "height": 1}])",
        R"("global": [1], "args": [{"image2d": "src", "width": 1, "height": "dst.dim0"}])"}) {
    for (const std::string& members :
         {launch, R"("args": [], "global": [1], "prepare": {"entry": "p", )" + launch + "}"}) {
      const std::string condition = condition_of(kRows, members);
      EXPECT_TRUE(serves(condition, {900, 96}) && serves(condition, {1, 7})) << members << condition;
      EXPECT_FALSE(serves(condition, {1, 97})) << members << condition;
    }
  }
}

TEST(ShapeCondition, KeepsArgumentsWithinTheirTypes) {
  const auto with = [](const std::string& argument) {
    return condition_of(kRows, R"("global": [1], "args": [)" + argument + "]");
  };
  EXPECT_TRUE(serves(with(R"({"int": "dst.dim0"})"), {4, (1LL << 31) - 1}));
  EXPECT_FALSE(serves(with(R"({"int": "dst.dim0"})"), {4, 1LL << 31}));
  EXPECT_FALSE(serves(with(R"({"uint": "dst.stride1"})"), {1, 1LL << 30}));
  EXPECT_FALSE(serves(with(R"({"acl": "dst", "rank": 2})"), {1, 1LL << 30}));
  EXPECT_FALSE(serves(with(R"({"long": "dst.size * dst.size"})"), {1, 1LL << 30}));
}

TEST(ShapeCondition, KeepsTheLaunchesAndEntriesThatWereChecked) {
  for (const std::string call : {R"("entry": "p", "if": "dst.dim0 % 4")", R"("entry": "p{dst.dim0 % 4}")"}) {
    const std::string condition = condition_of(
        kRows, R"("args": [], "global": 1, "prepare": [{"args": [], "global": 1, )" + call + "}]");
    EXPECT_TRUE(serves(condition, {3, 8})) << condition;
    EXPECT_FALSE(serves(condition, {3, 9})) << condition;
  }
}

TEST(ShapeCondition, NeverAsksForABroadcastThatIsNotClaimed) {
  const std::string condition = condition_of(
      R"({"op": "elementwise", "function": "add", "shape": [1, 100], "rhs_shape": [100]})", R"("tiles": [])");
  EXPECT_TRUE(serves(condition, {1, 100, 100}));
  EXPECT_FALSE(serves(condition, {8, 100, 100}));
}

TEST(ShapeCondition, FollowsOutputChannelsAndOnlyAQuantizationThatIsFree) {
  const char* conv =
      R"({"op": "conv", "shape": [1, 4, 4, 6], "kernel_size": [1, 1], "out_channels": 96, "dtype": "qasymm8"})";
  const std::string launch = R"("global": [1], "args": [{"uchar": "src.zero_point"}], "requires": )";
  const std::string condition = condition_of(conv, launch + R"("dst.c % 4 == 0")");
  EXPECT_TRUE(serves(condition, {1, 4, 4, 6, 100}));
  EXPECT_FALSE(serves(condition, {1, 4, 4, 6, 101}));
  EXPECT_THAT(condition, testing::HasSubstr(kOtherQuantization));
  EXPECT_THAT(condition_of(conv, launch + R"("shift >= 0")"),
              testing::Not(testing::HasSubstr(kOtherQuantization)));
}

TEST(ShapeCondition, KeepsTensorsWithinTheLargestThatWasChecked) {
  const Manifest kernel = parse_manifest("activation", R"("tiles": [])");
  const std::string condition = ShapeConditions(parse_case(kRows)).of({&kernel, {}}, 1000);
  EXPECT_TRUE(serves(condition, {10, 100}));
  EXPECT_FALSE(serves(condition, {7, 143}));
}

TEST(ShapeCondition, HoldsExactlyWhereALaunchCanBePlanned) {
  const Case own = parse_case(kStridedWindow);
  const std::string neon =
      R"({"name": "k", "op": "depthwise", "backend": "neon", "source": "/dev/null", "entry": "k",
      "work": "dst.h - 1", "threads": 2, "args": [{"int": "(end - begin) / 2"}]})";
  std::vector<Manifest> kernels{read_manifest(JsonNode::parse(neon, "k.json"))};
  for (
      const char* members :
      {R"("requires": ["pad_left == 1 || dst.h > 7", "dst.size % 3"])",
       R"("requires": "(src.c % 2) / (src.c % 4) + 1")",
       R"("global": [1], "args": [{"struct": [{"uchar2": [1, "src.w"]}, {"short": ["dst.h / 2"]}]}])",
       R"("layouts": {"bias": {"size": "src.c * src.w / 2 + 1000", "index": "i0"}})",
       R"("global": [1], "args": [{"int": "dst.w / 2"}, {"uint": "src.h - 5"}])",
       R"("global": ["src.stride2 / 32"], "args": [], "buffers": {"t": "dst.h * dst.c / 5"})",
       R"("global": [1], "args": [{"int": "src.stride2 / 64"}], "padding": {"src": {"row_multiple": 4, "border": [0, 2]}})",
       R"("prepare": {"entry": "p", "args": [], "global": ["weights.size"], "local": [4], "exact_global": true}, "args": [], "global": [1])"})
    kernels.push_back(parse_manifest("depthwise", members));
  Random random(3);
  for (const Manifest& kernel : kernels) {
    const std::string condition = condition_of(own, kernel);
    std::set<bool> outcomes;
    for (int round = 0; round < 200; ++round) {
      Case c = own;
      for (std::int64_t& extent : c.shape) extent = random.whole(1, random.one_in(2) ? 8 : 500);
      const ResolvedCase resolved(c);
      const Variant variant{&kernel, {}};
      bool is_valid = Binding(variant, resolved).broken_requirement() == nullptr;
      try {
        plan_launch(Binding(variant, resolved));
      } catch (const std::runtime_error&) {
        is_valid = false;
      }
      outcomes.insert(is_valid);
      ASSERT_EQ(serves(condition, c.shape), is_valid) << condition << " at " << shape_text(c.shape);
    }
    EXPECT_EQ(outcomes.size(), 2) << condition;
  }
}

}  // namespace
}  // namespace fuselab
