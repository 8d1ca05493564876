#include <gmock/gmock.h>

#include "harness/gate/probe_list.h"
#include "harness/spec/quantization_fit.h"
#include "helpers.h"
#include "reference/common/geometry.h"

namespace fuselab {
namespace {

using testing::Contains;
using testing::Each;
using testing::IsSupersetOf;

const char* const kAdd =
    R"({"op": "elementwise", "function": "add", "shape": [1, 56, 56, 24], "activation": "relu6"})";

std::vector<ResolvedCase> probes_of(const std::string& json, const std::string& members) {
  const Case c = parse_case(json);
  const Manifest kernel = parse_manifest(c.op->info().name, members);
  const Variant variant{&kernel, {}};
  std::vector<ResolvedCase> problems;
  for (ProbeEntry& entry : list_probes(kernel, {&c}, {variant})) {
    if (const ResolvedCase* resolved = entry.probe.for_variant(variant)) problems.push_back(*resolved);
  }
  return problems;
}

template <typename Measure>
auto seen(const std::vector<ResolvedCase>& problems, const Measure& measure) {
  std::set<decltype(measure(problems.front()))> values;
  for (const ResolvedCase& resolved : problems) values.insert(measure(resolved));
  return values;
}

Shape one_to(std::int64_t last) {
  Shape values(last);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

std::int64_t total_size(const ResolvedCase& resolved) { return resolved.first_output().size(); }
std::int64_t innermost(const ResolvedCase& resolved) { return resolved.first_output().shape.back(); }

TEST(Probes, CoverSmallSizesTilesAndAMillion) {
  const std::vector<ResolvedCase> probes = probes_of(kAdd, R"("tiles": [200])");
  EXPECT_THAT(seen(probes, total_size), IsSupersetOf(one_to(33)));
  EXPECT_THAT(seen(probes, innermost), IsSupersetOf({199, 200, 201}));
  EXPECT_GT(*seen(probes, total_size).rbegin(), 1 << 20);
}

TEST(Probes, StayWithinTheClaims) {
  const auto form = [](const ResolvedCase& resolved) {
    return std::tuple(resolved.broadcast, resolved.c.strided, resolved.c.in_place);
  };
  EXPECT_EQ(seen(probes_of(kAdd, R"("supports": {})"), form).size(), 1);
  EXPECT_THAT(
      seen(probes_of(kAdd, R"("supports": {"broadcast": true, "strided": true, "in_place": true})"), form),
      IsSupersetOf({std::tuple(true, false, false), std::tuple(false, true, false),
                    std::tuple(false, false, true), std::tuple(false, true, true)}));
}

TEST(Probes, BroadcastEachOperandOnEachAxis) {
  const auto shapes =
      seen(probes_of(kAdd, R"("supports": {"broadcast": true})"), [](const ResolvedCase& resolved) {
        return std::pair(resolved.tensors[0].shape, resolved.tensors[1].shape);
      });
  const Shape full{3, 2, 3, 37};
  for (std::size_t axis = 0; axis < full.size(); ++axis) {
    Shape flat = full;
    flat[axis] = 1;
    EXPECT_THAT(shapes, IsSupersetOf({std::pair(full, flat), std::pair(flat, full)})) << axis;
  }
}

TEST(Probes, BroadcastBetweenAxesThatCanBeJoinedAndOneThatCannot) {
  const auto shapes = seen(probes_of(kAdd, R"("supports": {"broadcast": true})"),
                           [](const ResolvedCase& resolved) { return resolved.tensors[1].shape; });
  EXPECT_THAT(shapes, IsSupersetOf({Shape{2, 1, 2, 3, 5}, Shape{2, 1, 2, 1, 5}}));
}

TEST(Probes, ReachTheRankThatTheManifestCanDescribe) {
  const auto highest = [](const std::string& members) {
    const auto rank = [](const ResolvedCase& resolved) { return resolved.first_output().shape.size(); };
    return *seen(probes_of(kAdd, members), rank).rbegin();
  };
  EXPECT_EQ(highest(R"("defines": {"ROWS": "dst.size / dst.dim0"})"), 6);
  EXPECT_EQ(highest(R"("defines": {"PLANES": "dst.dim2 * dst.dim3"})"), 4);
  EXPECT_EQ(highest(R"("defines": {"PLANES": "dst.dim2 * dst.dim3 * dst.dim4"})"), 5);
}

TEST(Probes, MoveToSizesThatTheKernelRequires) {
  const auto sizes = seen(probes_of(kAdd, R"("requires": ["dst.size % 64 == 0"])"), total_size);
  EXPECT_THAT(sizes, Each(testing::ResultOf([](std::int64_t size) { return size % 64; }, 0)));
  EXPECT_GT(sizes.size(), 15);
  EXPECT_GT(*sizes.rbegin(), 1 << 20);
  EXPECT_GT(seen(probes_of(kAdd, R"("requires": ["dst.dim0 == 24"])"), total_size).size(), 5);
}

TEST(Probes, VaryEveryStructuralFieldInBothOrders) {
  const std::vector<ResolvedCase> probes =
      probes_of(R"({"op": "depthwise", "shape": [1, 8, 8, 8], "kernel_size": [3, 3]})", R"("supports": {})");
  // Kernel size, stride, dilation, and top against left padding.
  for (const auto& [first, second] :
       std::vector<std::pair<int, int>>{{0, 1}, {2, 3}, {4, 5}, {6, 8}, {6, 7}, {8, 9}}) {
    const auto order = [one = first, other = second](const ResolvedCase& resolved) {
      return (resolved.symbols[one] > resolved.symbols[other] ? 1 : 0) -
             (resolved.symbols[one] < resolved.symbols[other] ? 1 : 0);
    };
    EXPECT_EQ(seen(probes, order).size(), 3) << first;
  }
  for (const char* field : {"layout", "depth_multiplier", "has_bias"}) {
    EXPECT_GT(seen(probes, [&](const ResolvedCase& resolved) { return resolved.c.fields.at(field); }).size(),
              1)
        << field;
  }
  EXPECT_THAT(seen(probes, [](const ResolvedCase& resolved) { return Image::of(resolved.c).n; }),
              Contains(2));
  EXPECT_THAT(seen(probes,
                   [](const ResolvedCase& resolved) {
                     return layout_of(resolved.c) == Layout::nchw ? innermost(resolved) : 0;
                   }),
              IsSupersetOf(one_to(33)));
}

TEST(Probes, IncludeALongSum) {
  const std::vector<ResolvedCase> probes =
      probes_of(R"({"op": "fully_connected", "shape": [1, 16], "out_channels": 8})", R"("supports": {})");
  EXPECT_GT(
      *seen(probes, [](const ResolvedCase& resolved) { return resolved.c.op->terms(resolved.c); }).rbegin(),
      4096);
}

TEST(Probes, AKernelThatRequiresPlainQuantizationMeetsEveryKind) {
  const Case c = parse_case(
      R"({"op": "depthwise", "dtype": "qasymm8_signed", "shape": [1, 8, 8, 8], "kernel_size": [3, 3]})");
  const Manifest kernel = parse_manifest("depthwise", R"("requires": ["weights.zero_point == 0"])");
  std::set<int> zero_points;
  for (const InputKind kind : input_kinds(c.dtype)) {
    QuantizationFit fit(c, kind);
    const ResolvedCase* resolved = fit.for_variant({&kernel, {}});
    ASSERT_NE(resolved, nullptr);
    zero_points.insert(resolved->c.quantization.at("src").zero_point);
  }
  EXPECT_GT(zero_points.size(), 4);
}

}  // namespace
}  // namespace fuselab
