#include <gmock/gmock.h>

#include "harness/spec/launch_plan.h"
#include "harness/spec/macros.h"
#include "helpers.h"

namespace fuselab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const char* const kDepthwise =
    R"({"op": "depthwise", "shape": [2, 9, 7, 5], "kernel_size": [3, 2], "stride": [2, 1], "padding": [1, 0, 3, 2], "activation": "relu6"})";

// A kernel's default variant on a case.
struct Bound {
  Bound(const std::string& case_json, const std::string& members)
      : resolved(parse_case(case_json)), kernel(parse_manifest(resolved.c.op->info().name, members)) {
    for (const Parameter& parameter : kernel.parameters) variant.values.push_back(parameter.values.front());
  }

  Binding binding() const { return {variant, resolved}; }

  ResolvedCase resolved;
  Manifest kernel;
  Variant variant{&kernel, {}};
};

double value_of(const std::string& expression, const std::string& case_json = kDepthwise) {
  const Bound bound(case_json, R"("parameters": {"vec_size": [4]}, "tiles": [")" + expression + "\"]");
  return bound.binding().evaluate(bound.kernel.tiles.front());
}

Shape integers_of(const Call& call) {
  Shape values;
  for (const Argument& argument : call.shares.front())
    values.push_back(argument.kind == ArgumentKind::pointer ? argument.buffer : argument.integer);
  return values;
}

TEST(Expression, FollowsC) {
  const std::vector<std::pair<const char*, double>> rows{{"1 + 2 * 3", 7},
                                                         {"7 / 2", 3.5},
                                                         {"7 % 4 * 2", 6},
                                                         {"2 * 7 % 4", 2},
                                                         {"floor((vec_size - 1) / 3)", 1},
                                                         {"ceil_div(9, vec_size)", 3},
                                                         {"min(3, max(1, 2))", 2},
                                                         {"!0 + 1", 2},
                                                         {"!(1 < 2) || 3 != 3", 0},
                                                         {"1 || 0 && 0", 1},
                                                         {"0 ? 1 : 0 ? 2 : 3", 3},
                                                         {"-2 * -3", 6},
                                                         {"1 - -1", 2},
                                                         {"0x200", 512},
                                                         {"1e-3", 0.001},
                                                         {"floor (2.5)", 2},
                                                         {"!has_bias == 0", 1},
                                                         {"1 < 2 == 3 < 4", 1},
                                                         {"!!5", 1},
                                                         {"-!min(0, -(-1)) * 3 - -2", -1}};
  for (const auto& [expression, wanted] : rows) EXPECT_EQ(value_of(expression), wanted) << expression;
}

TEST(Expression, KnowsTheCase) {
  const std::vector<std::pair<const char*, double>> rows{{"src.size", 630},
                                                         {"src.n", 2},
                                                         {"src.h", 9},
                                                         {"src.dim0", 5},
                                                         {"src.dim5", 1},
                                                         {"src.stride2", 140},
                                                         {"dst.h", 4},
                                                         {"dst.w", 11},
                                                         {"weights.h", 3},
                                                         {"kernel_w", 2},
                                                         {"stride_h", 2},
                                                         {"pad_left", 3},
                                                         {"a", 6},
                                                         {"out_min", 0},
                                                         {"out_max", 6},
                                                         {"dtype == f32", 1},
                                                         {"dtype == f16", 0},
                                                         {"layout == nchw", 0},
                                                         {"activation == brelu", 1},
                                                         {"padding == same", 0},
                                                         {"multipliers.size", 0}};
  for (const auto& [expression, wanted] : rows) EXPECT_EQ(value_of(expression), wanted) << expression;
  EXPECT_EQ(value_of("function == min", R"({"op": "elementwise", "function": "min", "shape": [1]})"), 1);
  EXPECT_EQ(
      value_of("tile == 4x1_3x1", R"({"op": "winograd_output", "tile": "4x1_3x1", "shape": [1, 1, 1, 1]})"),
      1);
  const std::string quantized =
      R"({"op": "fully_connected", "dtype": "qasymm8", "shape": [1, 2], "out_channels": 1, "activation": "relu6",
      "quantization": {"src": {"scale": 0.5}, "weights": {"scale": 0.25}, "dst": {"scale": 0.5, "zero_point": 9}}})";
  EXPECT_EQ(value_of("out_max * 100 + out_min", quantized), 2109);
  EXPECT_EQ(value_of("multiplier + shift", quantized), 1073741825);
}

TEST(Expression, RefusesEverythingElse) {
  for (const char* expression : {"a = 1", "2 ^ 3", "1, 2", "sinh(1)", "1 +", "(1", "", "1 & 2", "3x", "_pi",
                                 "begin", "src.dim6", "1 2", "floor(1, 2)", "."}) {
    EXPECT_THAT(complaint([&] { value_of(expression); }), HasSubstr("k.json: $.tiles[0]: ")) << expression;
  }
  EXPECT_THAT(complaint([] { value_of("dst.sise"); }), HasSubstr("did you mean 'dst.size'?"));
}

TEST(Macros, PrintConstantsExactly) {
  EXPECT_EQ(float_literal(6), "6.0f");
  EXPECT_EQ(float_literal(-0.1F), "(-0.1f)");
  EXPECT_EQ(std::stof(float_literal(1.0F / 3)), 1.0F / 3);
  const Bound bound(
      kDepthwise,
      R"("parameters": {"unroll": [2], "local_x": [64]}, "args": [], "global": [1], "local": ["local_x"],
      "defines": {"ROWS": "dst.h", "HALF": "1 / 2", "NCHW": {"value": 1, "if": "layout == nchw"}, "B_VAL": {"text": "zero"}})");
  EXPECT_EQ(macros_for(bound.binding()), (Macros{{"DATA_TYPE", "float"},
                                                 {"ACTIVATION_TYPE", "brelu"},
                                                 {"A_VAL", "6.0f"},
                                                 {"B_VAL", "zero"},
                                                 {"UNROLL", "2"},
                                                 {"ROWS", "4"},
                                                 {"HALF", "0.5f"}}));
}

TEST(Launch, RoundsTheGlobalSizeUpUnlessItMustBeExact) {
  const std::string members = R"("args": [], "global": ["src.size", 3], "local": [64, 2])";
  EXPECT_THAT(plan_launch(Bound(kDepthwise, members).binding()).steps[0].global, ElementsAre(640, 4));
  EXPECT_THROW(plan_launch(Bound(kDepthwise, members + R"(, "exact_global": true)").binding()),
               NotLaunchable);
  EXPECT_TRUE(plan_launch(Bound(kDepthwise, R"("args": [], "global": [5, 3], "local": [0, 2])").binding())
                  .steps[0]
                  .local.empty());
}

TEST(Launch, AnIntegerMustBeWholeAndInRange) {
  const auto cause = [](const std::string& argument) {
    return complaint(
        [&] { plan_launch(Bound(kDepthwise, R"("global": [1], "args": [)" + argument + "]").binding()); });
  };
  EXPECT_THAT(cause(R"({"int": "src.size / 4"})"), HasSubstr("is 157.5"));
  EXPECT_THAT(cause(R"({"int": 2147483648})"), HasSubstr("must be from"));
  EXPECT_THAT(cause(R"({"uint": -1})"), HasSubstr("must be from 0"));
  EXPECT_THAT(cause(R"({"struct": [{"char2": [0, 128]}]})"), HasSubstr("must be from -128 to 127"));
  EXPECT_EQ(cause(R"({"long": 2147483648})"), "");
}

TEST(Launch, GivesAclItsArgumentsAndPadding) {
  const Launch launch =
      plan_launch(Bound(R"({"op": "activation", "shape": [2, 3, 5]})",
                        R"("global": [1], "args": [{"acl": "src", "rank": 3, "step": [4, 1, 0]}],
      "padding": {"src": {"row_multiple": 4, "border": [1, 2], "read_after_bytes": 16}})")
                      .binding());
  // Rows of 1 + 8 + 1 floats, and planes of 2 + 3 + 2 rows.
  EXPECT_THAT(integers_of(launch.steps[0]), ElementsAre(0, 4, 16, 40, 40, 280, 0, 84));
  EXPECT_EQ(launch.buffers.front().bytes, 576);
}

TEST(Launch, GivesAclItsListsWithExtents) {
  const Bound bound(kDepthwise, R"("global": [1],
      "args": [{"acl": "src", "form": "TENSOR4D_T"}, {"acl": "src", "form": "TENSOR3D_T", "offset": 8}])");
  EXPECT_THAT(integers_of(plan_launch(bound.binding()).steps[0]),
              ElementsAre(0, 20, 140, 1260, 5, 7, 9, 2, 0, 0, 20, 140, 5, 7, 9, 8));
}

TEST(Launch, RefusesWhatCannotBeCalled) {
  const std::vector<std::pair<const char*, const char*>> rows{
      {R"("global": [1], "args": [{"int3": [1, 2]}])", "has 3 elements, not 2"},
      {R"("global": [1], "args": [{"int": [1, 2]}])", "expected an expression"},
      {R"("global": [1], "args": [{"struct": ["src"]}])", "an OpenCL struct holds only"},
      {R"("global": [1], "args": [{"struct": []}])", "needs a member"},
      {R"("global": [1], "args": [], "steps": [])", "each step has its own 'entry'"},
      {R"("global": [1], "args": [], "link": ["a.o"])", "links nothing"},
      {R"("global": [1], "args": [], "prepare": {"entry": "p{1", "args": [], "global": 1})", "is not closed"},
      {R"("global": [1], "args": [], "prepare": {"entry": "p{-1}", "args": [], "global": 1})", "'p-1' for"},
      {R"("supports": {"strided": true}, "layouts": {"src": "nc4hw4"})", "cannot be strided"},
      {R"("padding": {"src": {"border": 1}}, "layouts": {"src": "nc4hw4"})", "read_after_bytes"},
      {R"("let": {"place": "i0"}, "tiles": ["place"])", "unknown name 'i0'"}};
  for (const auto& row : rows) {
    EXPECT_THAT(complaint([&] { plan_launch(Bound(kDepthwise, row.first).binding()); }),
                HasSubstr(row.second));
  }
}

Shape places_of(const std::string& layout, const std::string& case_json = kDepthwise) {
  Shape places;
  for_each_place(
      plan_launch(Bound(case_json, R"("layouts": {"src": )" + layout + "}").binding()).buffers[0].layout,
      [&](std::int64_t place) { places.push_back(place); });
  return places;
}

Shape places_by_index(const std::string& index) {
  return places_of(R"({"size": 4096, "index": ")" + index + "\"}");
}

TEST(Layout, GivesEachElementThePlaceThatItsIndexSays) {
  for (const std::string index :
       {"4095 - (i0 + 5 * (i1 + 7 * (i2 + 9 * i3)))", "(i0 * 2 + i3) * 64 + (i1 + i2) % 7 * 9 + i2",
        "(i0 + 5 * i1 + 35 * i2 + 315 * i3 + i5) * 11 % 631",
        "(has_bias ? -i0 + 5 : i0) + 8 * i1 + 64 * (i3 && i2 < 9 ? 20 - i2 : i2)"}) {
    const Expression one(index, "", Scope(Names{"i0", "i1", "i2", "i3", "i5", "has_bias"}));
    Shape wanted;
    for (std::int64_t at = 0; at < 630; ++at) {
      const Shape values{at % 5, at / 5 % 7, at / 35 % 9, at / 315, 0, 1};
      wanted.push_back(std::llround(
          one.evaluate([&](const Symbol& name) { return static_cast<double>(values[name.index]); })));
    }
    EXPECT_EQ(places_by_index(index), wanted) << index;
  }
}

TEST(Layout, BlocksChannelsWhereverTheCaseHasThem) {
  const std::string start = R"({"op": "batch_norm", "layout": )";
  EXPECT_THAT(places_of(R"("nc4hw4")", start + R"("nhwc", "shape": [1, 1, 2, 5]})"),
              ElementsAre(0, 1, 2, 3, 8, 4, 5, 6, 7, 12));
  EXPECT_THAT(places_of(R"("nc8hw8")", start + R"("nchw", "shape": [2, 2, 2, 1]})"),
              ElementsAre(0, 8, 1, 9, 16, 24, 17, 25));
}

TEST(Layout, NamesTheElementThatHasNoPlaceOfItsOwn) {
  const std::vector<std::pair<const char*, const char*>> rows{
      {"i0 / 2", "is 0.5 for src.0,0,0,1. .*whole"},
      {"i0 - i1", "is -1 for src.0,0,1,0. .*from 0 to 4095"},
      {"i0 + 5 * i1 + 35 * i2 + 4095 * i3", "is 4096 for src.1,0,0,1. .*from 0 to 4095"},
      {"i0 + 4 * i1 + 100 * i2 + 1000 * i3", "is 4 for src.0,0,1,0. .*earlier element"},
      {"1 / i0", "is inf for src.0,0,0,0."}};
  for (const auto& row : rows)
    EXPECT_THAT(complaint([&] { places_by_index(row.first); }), testing::ContainsRegex(row.second));
}

TEST(Launch, InPlaceSharesOneBufferAndAbsentTensorsAreNull) {
  const Launch launch = plan_launch(
      Bound(
          R"({"op": "batch_norm", "shape": [1, 1, 2, 3], "in_place": true, "has_gamma": false, "strided": {"src": {"offset": 2, "gap": 1}}})",
          R"("global": [1], "args": ["src", "gamma", "dst", {"int": "dst.offset"}, {"int": "dst.stride1"}])")
          .binding());
  EXPECT_THAT(integers_of(launch.steps[0]), ElementsAre(0, -1, 0, 8, 16));
  EXPECT_EQ(launch.buffers.front().bytes, 36);
}

}  // namespace
}  // namespace fuselab
