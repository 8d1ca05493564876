#include "harness/gate/kernel_constants.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "harness/gate/probe_list.h"
#include "helpers.h"

namespace fuselab {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::Not;

const char* const kFilter = R"({"op": "depthwise", "shape": [1, 8, 8, 8], "kernel_size": [3, 3]})";
const char* const kLayer = R"({"op": "fully_connected", "shape": [1, 16], "out_channels": 8})";
const char* const kLeaky =
    R"({"op": "activation", "shape": [4, 16], "activation": {"type": "lrelu", "a": 0.1}})";

// A kernel whose entry is k.
struct WrittenKernel {
  WrittenKernel(const char* json, const std::string& text, const std::string& members = R"("supports": {})")
      : c(parse_case(json)), kernel(parse_manifest(c.op->info().name, members)) {
    kernel.source.files.front().text = text;
  }

  KernelConstants constants() const { return constants_of(first_variant(kernel), c); }

  template <typename Measure>
  auto probed(const Measure& measure) const {
    std::set<decltype(measure(c))> values;
    const Variant variant = first_variant(kernel);
    for (ProbeEntry& entry : list_probes(kernel, {&c}, {variant})) {
      if (const ResolvedCase* resolved = entry.probe.for_variant(variant))
        values.insert(measure(resolved->c));
    }
    return values;
  }

  Case c;
  Manifest kernel;
};

std::set<std::int64_t> sizes_in(const std::string& text, const std::string& members = R"("supports": {})") {
  return WrittenKernel(kFilter, text, members).constants().sizes;
}

TEST(KernelConstants, AreFoldedThroughMacrosAndNames) {
  EXPECT_THAT(sizes_in("void k(int n) { if (n > 64 * 64 || (1 << 9) - 1 == n || n < 0x2f0u) f(); }"),
              ElementsAre(511, 752, 4096));
  EXPECT_THAT(sizes_in("#define SQUARE(x) ((x) * (x))\n#define JOIN(a, b) a##b\n#define SIDE9 9\n"
                       "void k(int n) { n = min(n, SQUARE(JOIN(SIDE, 9))); }"),
              ElementsAre(81));
  EXPECT_THAT(sizes_in("constexpr int kRows = TILE > 4 ? 7 : 11;\nenum { kBytes = 4000 };\n"
                       "void k(int n) { if (n >= kRows * static_cast<int>(kBytes / sizeof(float))) f(); }",
                       R"("parameters": {"tile": [8]})"),
              IsSupersetOf({7, 7000}));
  EXPECT_THAT(sizes_in("void k() { local float4 tile[10][30]; }"), IsSupersetOf({10, 30, 300, 1200}));
}

TEST(KernelConstants, ComeOnlyFromCodeThatAProbeMayCompile) {
  const std::string text = R"(
    // n > 100
    #if TILE == 4
    #define MOST 200
    #else
    #define MOST 300
    #endif
    int unused(int n) { return n > 400; }
    int used(int n) { return n > MOST; }
    void k(int n) {
    #if TAPS > 500
      used(n < 600);
    #elif defined(__aarch64__)
      used(n < 700);
    #endif
    })";
  EXPECT_THAT(sizes_in(text, R"("parameters": {"tile": [8]}, "defines": {"TAPS": "kernel_w"})"),
              ElementsAre(300, 500, 600, 700));
}

TEST(KernelConstants, SurviveAnyText) {
  std::string doubling = "#define M0 x x\n";
  for (int level = 1; level < 40; ++level)
    doubling += fmt::format("#define M{0} M{1} M{1}\n", level, level - 1);
  for (const std::string& text :
       {std::string(100000, '('), std::string(100000, '-'), doubling + "M39;",
        std::string("#endif\n#else\n#define\n#define F(\n#include\n} ) F( 1 / 0 ? : 1e999 <<")})
    EXPECT_THAT(sizes_in("int f(int n) { return n > 77; }\n" + text), Contains(77));
}

TEST(KernelConstants, AreProbedOnAxesFieldsAndPairs) {
  const WrittenKernel filter(kFilter, "void k() { float taps[64]; }");
  EXPECT_THAT(filter.probed([](const Case& c) { return c.extents("kernel_size"); }),
              IsSupersetOf({Shape{8, 8}, Shape{9, 9}}));
  EXPECT_THAT(filter.probed([](const Case& c) { return c.count("depth_multiplier"); }),
              IsSupersetOf({63, 64, 65}));
  EXPECT_THAT(filter.probed([](const Case& c) { return c.shape[0]; }), IsSupersetOf({63, 64, 65}));

  const WrittenKernel layer(kLayer, "void k(int n, int m) { if (n > 2000 && m > 1500) f(); }");
  EXPECT_THAT(layer.probed([](const Case& c) { return c.shape[1] > 2000 && c.count("out_channels") > 1500; }),
              Contains(true));
}

TEST(KernelConstants, LargeOnesAreProbedInEveryForm) {
  const WrittenKernel add(R"({"op": "elementwise", "function": "add", "shape": [4, 16]})",
                          "void k() { float row[2048]; }", R"("supports": {"broadcast": true})");
  EXPECT_THAT(
      add.probed([](const Case& c) { return c.op->broadcasts(c) ? c.extents("rhs_shape") : Shape{}; }),
      IsSupersetOf({Shape{2048}, Shape{2049}}));
}

TEST(KernelConstants, LimitsAreProbedAtTheLastClaimedValue) {
  const WrittenKernel layer(
      kLayer, "", R"("let": {"terms": "weights.dim0"}, "requires": ["2 * terms < 7000", "terms % 8 == 0"])");
  EXPECT_EQ(*layer.probed([](const Case& c) { return c.shape[1]; }).rbegin(), 3496);
}

TEST(KernelConstants, ValuesReachTheInputs) {
  const WrittenKernel leaky(kLeaky, "void k(float x) { f(x * 2.5e-1f); if (x < -17.25f) f(); }");
  EXPECT_THAT(leaky.probed([](const Case& c) { return c.edge_values; }),
              ElementsAre(ElementsAre(17.25, 0.25)));
}

TEST(KernelConstants, AAndBVaryWithinTheClaims) {
  const auto slopes = [](const std::string& members) {
    return WrittenKernel(kLeaky, "", members).probed([](const Case& c) { return c.activation.a; });
  };
  EXPECT_THAT(slopes(R"("supports": {})"), ElementsAre(testing::Lt(0), 0.1F, testing::Gt(1)));
  EXPECT_THAT(slopes(R"("requires": ["a == 0.1"])"), ElementsAre(0.1F));
  EXPECT_THAT(slopes(R"("supports": {"activation": {"type": "lrelu", "a": [0.1, 0.2]}})"),
              ElementsAre(0.1F, 0.2F));
  EXPECT_THAT(slopes(R"("supports": {"shape": [[4, 16]]})"), Contains(testing::Gt(1)));
  const std::set<float> limited = slopes(R"("requires": ["a >= 0 && a <= 1"])");
  EXPECT_THAT(limited, IsSupersetOf({0.0F, 1.0F}));
  EXPECT_THAT(limited, Not(Contains(testing::Gt(1))));
}

}  // namespace
}  // namespace fuselab
