#include <gmock/gmock.h>

#include "harness/gate/probe_list.h"
#include "harness/spec/case_json.h"
#include "helpers.h"

namespace fuselab {
namespace {

std::string pointwise_with(const std::string& members) {
  return R"({"op": "conv", "shape": [1, 1, 1, 4], "kernel_size": 1, "out_channels": 2)" + members + "}";
}

TEST(ConvForms, ApplyTheResidualThenThePreluThenTheActivation) {
  const std::string json = pointwise_with(
      R"(, "groups": 2, "has_residual": true, "has_slopes": true, "activation": {"type": "linear", "a": 1, "b": 100})");
  EXPECT_EQ(results(json, {{1, 2, 3, 4}, {1, 10, -1, -2}, {1, 2}, {-30, 20}, {0.5, 3}}), (List{96, 111}));
}

TEST(ConvForms, ThatMeanNothingAreRefused) {
  EXPECT_THAT(complaint([] { parse_case(pointwise_with(R"(, "groups": 4)")); }),
              testing::HasSubstr("4 groups must divide both the 4 input channels and the 2 output channels"));
  EXPECT_THAT(complaint([] { parse_case(pointwise_with(R"(, "dtype": "qasymm8", "has_residual": true)")); }),
              testing::HasSubstr("has_residual is defined for floats"));
}

TEST(ConvForms, AreClaimedAndProbedOnlyIfStated) {
  const Case plain = parse_case(pointwise_with(""));
  const auto probed_groups = [&](const std::string& supports) {
    const Manifest kernel = parse_manifest("conv", R"("supports": )" + supports);
    std::set<std::int64_t> groups;
    for (ProbeEntry& entry : list_probes(kernel, {&plain}, {{&kernel, {}}}))
      groups.insert(entry.probe.wanted()->c.count("groups"));
    return groups;
  };
  EXPECT_THAT(probed_groups("{}"), testing::ElementsAre(1));
  EXPECT_THAT(probed_groups(R"({"groups": [1, 5]})"), testing::ElementsAre(1, 5));
  EXPECT_THAT(probed_groups(R"({"groups": true})"), testing::IsSupersetOf({1, 2, 3, 19}));

  const ResolvedCase fused(parse_case(pointwise_with(R"(, "has_residual": true)")));
  EXPECT_EQ(unsupported_field(parse_manifest("conv", R"("supports": {})"), fused), "has_residual");
  const Manifest only_fused = parse_manifest("conv", R"("supports": {"has_residual": [true]})");
  EXPECT_EQ(unsupported_field(only_fused, fused), std::nullopt);
  EXPECT_EQ(unsupported_field(only_fused, ResolvedCase(plain)), "has_residual");
}

TEST(ConvForms, ChangeNothingForOtherKernels) {
  const ResolvedCase resolved(parse_case(pointwise_with(R"(, "strided": true)")));
  EXPECT_EQ(case_id(resolved.c), "conv/f32/1x1x1x4/kernel_size=1x1,out_channels=2,strided");
  EXPECT_THAT(case_text(resolved.c), testing::Not(testing::HasSubstr("groups")));
  const Manifest kernel = parse_manifest("conv", R"("parameters": {"groups": [7]}, "buffers": {"residual": 4},
      "args": ["residual"], "global": [1], "tiles": ["groups", "dst.offset"])");
  const Variant variant{&kernel, {7}};
  EXPECT_EQ(Binding(variant, resolved).evaluate(kernel.tiles[0]), 7);
  EXPECT_EQ(Binding(variant, resolved).evaluate(kernel.tiles[1]), 7 * 64 * 4);
  EXPECT_EQ(kernel.steps.at(0).arguments.at(0).memory, resolved.tensors.size());
}

}  // namespace
}  // namespace fuselab
