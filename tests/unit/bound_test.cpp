// Seeded properties of the comparator, the generated inputs and the bounds.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <numbers>

#include "harness/spec/quantization_fit.h"
#include "helpers.h"

namespace fuselab {
namespace {

// RapidCheck reads its seed from the environment, so a user's own setting still wins.
template <typename Property>
bool holds(const Property& property) {
  setenv("RC_PARAMS", "seed=1 max_success=300", 0);
  return rc::check(property);
}

TestVector draw_trial(const std::string& json, InputKind kind, std::uint64_t seed,
                      const Allowances& allowances = {}) {
  Case c = parse_case(json);
  if (is_quantized(c.dtype)) c.op->choose_quantization(c, kind);
  return make_test_vector(ResolvedCase(c), {kind, allowances, seed});
}

// How many elements `kernel` gets wrong, over every kind of input.
int count_wrong(const std::string& json, std::uint64_t seed,
                const std::function<double(const Inputs&, std::int64_t)>& kernel) {
  int wrong = 0;
  for (const InputKind kind : input_kinds(DType::f32)) {
    const TestVector test = draw_trial(json, kind, seed);
    const Expected& expected = test.tensors().outputs.front();
    for (std::int64_t index = 0; index < expected.size(); ++index) {
      wrong += expected.accepts(index, nearest(kernel(test.tensors().inputs, index), expected.dtype)) ? 0 : 1;
    }
  }
  return wrong;
}

int count_wrong_activation(const std::string& activation, const std::string& dtype, std::uint64_t seed,
                           float (*form)(float)) {
  return count_wrong(R"({"op": "activation", "shape": [200], "dtype": ")" + dtype + R"(", "activation": ")" +
                         activation + "\"}",
                     seed, [&](const Inputs& inputs, std::int64_t index) {
                       return form(static_cast<float>(inputs[0][index]));
                     });
}

TEST(Half, EveryValueSurvivesAndTiesGoToEven) {
  for (std::uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const double low = half_to_float(bits);
    const double middle = (low + half_to_float(bits + 1)) / 2;
    ASSERT_EQ(double_to_half(low), bits);
    ASSERT_EQ(double_to_half(-low), bits | 0x8000U);
    ASSERT_EQ(double_to_half(middle), bits + bits % 2);
    ASSERT_EQ(double_to_half(std::nextafter(middle, 0)), bits);
  }
  EXPECT_EQ(half_to_float(0x3c00), 1);
  EXPECT_EQ(half_to_float(1), 0x1p-24);
  EXPECT_EQ(nearest(65519, DType::f16), 65504);
  EXPECT_EQ(nearest(65520, DType::f16), kInfinity);
}

TEST(Comparator, NotANumberAndInfinityNeverPassForANumberThatFits) {
  EXPECT_TRUE(holds([](std::uint64_t seed) {
    Random random(seed);
    const double expected = random.sign() * random.magnitude(0x1p-30, 60000);
    const double bound = random.magnitude(0x1p-40, 0x1p200);
    for (const double actual : {kNaN, kInfinity, -kInfinity})
      RC_ASSERT(!is_acceptable(actual, expected, bound, DType::f16));
  }));
}

TEST(Comparator, AResultPastTheRangeMayBeInfiniteWithItsOwnSign) {
  EXPECT_TRUE(is_acceptable(kInfinity, 1e6, 1e3, DType::f16));
  EXPECT_TRUE(is_acceptable(65504, 1e6, 1e3, DType::f16));
  EXPECT_FALSE(is_acceptable(-kInfinity, 1e6, 1e3, DType::f16));
  EXPECT_FALSE(is_acceptable(60000, 1e6, 1e3, DType::f16));
  EXPECT_FALSE(is_acceptable(kInfinity, 65504, 0, DType::f16));
}

TEST(Comparator, BlocksOfALargeOutputAddUp) {
  constexpr std::int64_t kSize = 300001;
  const Expected expected{DType::f32, std::vector<double>(kSize, 1), std::vector<double>(kSize, 0.5), {}};
  Tensor actual(DType::f32, expected.value);
  actual.set(140000, 2);
  actual.set(kSize - 1, 4);
  const Comparison comparison = compare(actual.bytes.data(), kSize, expected);
  EXPECT_EQ(comparison.wrong, 2);
  EXPECT_EQ(comparison.first_wrong, 140000);
  EXPECT_EQ(comparison.error.max_abs, 3);
}

TEST(Comparator, OneWrongElementAmongManyIsFound) {
  EXPECT_TRUE(holds([](std::uint64_t seed) {
    const TestVector test =
        draw_trial(R"({"op": "elementwise", "function": "add", "shape": [500]})", InputKind::ordinary, seed);
    const Expected& expected = test.tensors().outputs.front();
    Tensor actual(DType::f32, expected.value);
    RC_ASSERT(compare(actual.bytes.data(), 500, expected).wrong == 0);
    const auto index = static_cast<std::int64_t>(seed % 500);
    actual.set(index, actual[index] + 4 * spacing(actual[index], DType::f32));
    const Comparison comparison = compare(actual.bytes.data(), 500, expected);
    RC_ASSERT(comparison.wrong == 1 && comparison.first_wrong == index && comparison.error.bound_used > 1);
  }));
}

TEST(Bound, AdmitsTheUsualFormsOfActivations) {
  const std::vector<std::pair<const char*, float (*)(float)>> forms{
      {"logistic", [](float x) { return 1 / (1 + std::exp(-x)); }},
      {"logistic", [](float x) { return 0.5F + 0.5F * std::tanh(x / 2); }},
      {"tanh", [](float x) { return std::tanh(x); }},
      {"srelu", [](float x) { return x > 20 ? x : std::log(1 + std::exp(x)); }},
      {"elu", [](float x) { return x >= 0 ? x : std::exp(x) - 1; }},
      {"hard_swish", [](float x) { return x * std::clamp(x + 3, 0.0F, 6.0F) * (1.0F / 6); }},
      {"hard_swish", [](float x) { return x * std::clamp(x / 6 + 0.5F, 0.0F, 1.0F); }},
      {"swish", [](float x) { return x / (1 + std::exp(-x)); }},
      {"gelu", [](float x) { return 0.5F * x * (1 + std::erf(x / std::numbers::sqrt2_v<float>)); }},
      {"gelu_tanh",
       [](float x) { return 0.5F * x * (1 + std::tanh(0.7978846F * x * (1 + 0.044715F * x * x))); }},
      {"gelu_tanh", [](float x) { return x / (1 + std::exp(-x * (1.5957692F + 0.071354814F * x * x))); }},
      {"hard_sigmoid", [](float x) { return std::clamp(0.2F * x + 0.5F, 0.0F, 1.0F); }},
      {"hard_sigmoid", [](float x) { return std::clamp(x + 2.5F, 0.0F, 5.0F) / 5; }},
      {"sqrt", [](float x) { return x == 0 ? 0 : x * (1 / std::sqrt(x)); }},
  };
  EXPECT_TRUE(holds([&](std::uint64_t seed) {
    for (const auto& [name, form] : forms)
      RC_ASSERT(count_wrong_activation(name, seed % 2 == 0 ? "f32" : "f16", seed, form) == 0);
  }));
}

TEST(Bound, RefusesFormsThatOverflowOrCancel) {
  const std::vector<std::pair<const char*, float (*)(float)>> forms{
      {"logistic", [](float x) { return std::exp(x) / (1 + std::exp(x)); }},
      {"tanh", [](float x) { return 1 - 2 / (std::exp(2 * x) + 1); }},
      {"srelu", [](float x) { return std::log(1 + std::exp(x)); }},
      {"hard_swish", [](float x) { return x * std::clamp(x + 3, 0.0F, 6.0F) * 0.1667F; }},
      {"gelu_tanh", [](float x) { return 0.5F * x * (1 + std::erf(x / std::numbers::sqrt2_v<float>)); }},
      {"gelu", [](float x) { return 0.5F * x * (1 + std::tanh(0.7978846F * (x + 0.044715F * x * x * x))); }},
  };
  EXPECT_TRUE(holds([&](std::uint64_t seed) {
    for (const auto& [name, form] : forms) RC_ASSERT(count_wrong_activation(name, "f32", seed, form) > 0);
  }));
}

TEST(Bound, AdmitsEveryOrderOfSummationButNoLostTerm) {
  EXPECT_TRUE(holds([](std::uint64_t seed) {
    Random random(seed);
    const auto terms = static_cast<std::int64_t>(random.magnitude(8, 3000));
    const std::int64_t lanes = random.whole(1, 16);
    const std::string json =
        R"({"op": "fully_connected", "out_channels": 1, "shape": [12, )" + std::to_string(terms) + "]}";
    const auto kernel = [&](std::int64_t summed) {
      return [=](const Inputs& inputs, std::int64_t row) {
        std::vector<float> partial(lanes);
        for (std::int64_t term = 0; term < summed; ++term)
          partial[term % lanes] += static_cast<float>(inputs[0][row * terms + term] * inputs[1][term]);
        return std::accumulate(partial.rbegin(), partial.rend(), static_cast<float>(inputs[2][0]));
      };
    };
    RC_ASSERT(count_wrong(json, seed, kernel(terms)) == 0);
    RC_ASSERT(count_wrong(json, seed, kernel(terms - 2)) > 0);
  }));
}

TEST(Bound, AdmitsBatchNormFoldedOrNot) {
  EXPECT_TRUE(holds([](std::uint64_t seed, bool folded) {
    const auto kernel = [&](const Inputs& inputs, std::int64_t index) {
      const auto of = [&](std::size_t input) {
        return static_cast<float>(inputs[input][input == 0 ? index : index % 16]);
      };
      const float deviation = std::sqrt(of(2) + 0.001F);
      return folded ? of(0) * (of(3) / deviation) + (of(4) - of(1) * (of(3) / deviation))
                    : (of(0) - of(1)) / deviation * of(3) + of(4);
    };
    RC_ASSERT(count_wrong(R"({"op": "batch_norm", "shape": [1, 2, 2, 16]})", seed, kernel) == 0);
  }));
}

TEST(Bound, IsZeroOnSmallIntegers) {
  for (
      const char* json :
      {R"({"op": "conv", "shape": [1, 4, 4, 64], "kernel_size": [3, 3], "out_channels": 4, "activation": "relu6"})",
       R"({"op": "winograd_output", "tile": "4x4_5x5", "shape": [1, 4, 4, 4]})",
       R"({"op": "add_mul_add", "dtype": "f16", "shape": [8, 8]})",
       R"({"op": "elementwise", "function": "squared_diff", "shape": [64]})"}) {
    EXPECT_EQ(
        std::ranges::max(draw_trial(json, InputKind::small_integers, 1).tensors().outputs.front().bound), 0)
        << json;
  }
}

// The one output has a single product, but a Winograd kernel's error comes from all nine weights.
TEST(Inputs, LeaveRelaxedAccuracyAScale) {
  const char* json =
      R"({"op": "conv", "shape": [1, 1, 1, 1], "kernel_size": 3, "padding": "same", "out_channels": 1, "has_bias": false})";
  const auto largest = [](const Tensor& tensor) {
    return std::abs(std::ranges::max(tensor.values(), {}, [](double value) { return std::abs(value); }));
  };
  for (const InputKind kind : input_kinds(DType::f32)) {
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
      const TestVector test = draw_trial(json, kind, seed, {.relaxed = true});
      const Inputs& inputs = test.tensors().inputs;
      ASSERT_GE(test.tensors().outputs.front().bound[0], 0x1p-13 * largest(inputs[0]) * largest(inputs[1]))
          << name_of(kind) << ", seed " << seed;
    }
  }
}

TEST(Inputs, StayFiniteAndInsideTheRange) {
  EXPECT_TRUE(holds([](std::uint64_t seed) {
    Random random(seed);
    const double low = random.sign() * random.magnitude(0.01, 100);
    const Range range{low, low + random.magnitude(0.5, 1e6)};
    for (const InputKind kind : input_kinds(DType::f16)) {
      const TestVector test =
          draw_trial(R"({"op": "activation", "dtype": "f16", "shape": [50]})", kind, seed, {.range = range});
      for (const double value : test.tensors().inputs[0].values())
        RC_ASSERT(range.holds(value) && std::isfinite(value));
    }
  }));
}

TEST(Inputs, StayInsideTheDomain) {
  for (const char* json :
       {R"({"op": "elementwise", "function": "div", "shape": [3000]})",
        R"({"op": "elementwise", "function": "div", "dtype": "s32", "shape": [3000]})",
        R"({"op": "elementwise", "function": "pow", "shape": [50, 60], "rhs_shape": [60]})",
        R"({"op": "elementwise", "function": "sub", "shape": [3000], "activation": "sqrt"})",
        R"({"op": "batch_norm", "shape": [1, 1, 3, 999], "epsilon": 0})",
        R"({"op": "fully_connected", "dtype": "qasymm8", "shape": [2, 40000], "out_channels": 3})"}) {
    for (const InputKind kind : input_kinds(parse_case(json).dtype)) {
      EXPECT_LT(std::ranges::max(draw_trial(json, kind, 1).tensors().outputs.front().bound), kInfinity)
          << json << " " << name_of(kind);
    }
  }
}

TEST(Inputs, ARangeNarrowsEachTensorsOwnDomain) {
  for (const std::string members :
       {R"("op": "batch_norm", "shape": [1, 1, 2, 400])",
        R"("op": "batch_norm", "shape": [1, 1, 2, 400], "epsilon": 0)",
        R"("op": "fold_batch_norm", "shape": [400, 1, 1, 2])",
        R"("op": "activation", "shape": [900], "activation": "sqrt")",
        R"("op": "yolo", "shape": [1, 9, 9, 7], "classes": 2, "activation": "sqrt")",
        R"("op": "elementwise", "function": "div", "shape": [900])",
        R"("op": "elementwise", "function": "div", "dtype": "s32", "shape": [900])",
        R"("op": "elementwise", "function": "pow", "shape": [900])",
        R"("op": "elementwise", "function": "add", "shape": [900], "activation": "sqrt")"}) {
    for (const char* range : {"[-2, 2]", "[0, 1]", "[-100, 1.5]", "[-1.5, 0.5]"}) {
      const std::string json = "{" + members + R"(, "range": )" + range + "}";
      const Case c = parse_case(json);
      for (const InputKind kind : input_kinds(c.dtype)) {
        const TestVector test = draw_trial(json, kind, 1);
        EXPECT_LT(std::ranges::max(test.tensors().outputs.front().bound), kInfinity)
            << json << " " << name_of(kind);
        for (const Tensor& input : test.tensors().inputs)
          EXPECT_TRUE(std::ranges::all_of(input.values(), [&](double x) { return c.range->holds(x); }))
              << json;
      }
    }
  }
}

TEST(Inputs, ARangeNeverMakesAMeanConstant) {
  const TestVector test =
      draw_trial(R"({"op": "batch_norm", "shape": [1, 1, 1, 99], "activation": "sqrt", "range": [0, 2]})",
                 InputKind::ordinary, 1);
  EXPECT_GT(std::ranges::max(test.tensors().inputs[1].values()), 1);
}

TEST(Inputs, ARangeThatLeavesNoDomainIsNoticed) {
  const auto misses = [](const char* json, Range range) {
    const Case c = parse_case(json);
    Draw draw(InputKind::edges, 1, c.activation, {}, std::vector(c.op->input_count(), range));
    c.op->draw(c, draw);
    return draw.missed_domain();
  };
  for (const char* json : {R"({"op": "batch_norm", "shape": [1, 1, 1, 9], "epsilon": 0.25})",
                           R"({"op": "elementwise", "function": "pow", "shape": [9]})"}) {
    EXPECT_TRUE(misses(json, {-3, -0.1})) << json;
    EXPECT_FALSE(misses(json, {-3, 0.1})) << json;
  }
}

TEST(Inputs, GeneratedQuantizationUsesTheOutputsRange) {
  for (
      const char* json :
      {R"({"op": "elementwise", "function": "mul", "dtype": "qasymm8", "shape": [4000]})",
       R"({"op": "add_mul_add", "dtype": "qasymm8_signed", "shape": [100, 40], "activation": "relu"})",
       R"({"op": "conv", "dtype": "qasymm8", "shape": [1, 12, 12, 64], "kernel_size": [3, 3], "out_channels": 40, "activation": "relu6"})"}) {
    const Expected expected = draw_trial(json, InputKind::ordinary, 1).tensors().outputs.front();
    std::set<double> distinct;
    for (std::int64_t index = 0; index < expected.size(); ++index) distinct.insert(expected.canonical(index));
    EXPECT_GT(distinct.size(), 128) << json;
  }
}

TEST(Evidence, AConstantOutputOrAHugeToleranceMeansNothing) {
  const auto emptiness = [](const std::string& members) {
    return Evidence(
               draw_trial(R"({"op": "activation", "shape": [900], "activation": "relu6")" + members + "}",
                          InputKind::ordinary, 1))
        .emptiness();
  };
  EXPECT_EQ(emptiness(""), std::nullopt);
  EXPECT_EQ(emptiness(R"(, "range": [7, 9])"), "nearly every expected value is 6");
  EXPECT_EQ(emptiness(R"(, "range": [-9, -1])"), "an output of zeros would pass");
  EXPECT_EQ(emptiness(R"(, "tolerance": {"abs": 10})"), "an output of zeros would pass");
}

}  // namespace
}  // namespace fuselab
