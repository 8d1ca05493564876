// The tests on all elements together, and the inputs that keep a long sum's bound tight.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "harness/gate/bias.h"
#include "harness/gate/test_vector.h"
#include "harness/spec/quantization_fit.h"
#include "helpers.h"

namespace fuselab {
namespace {

using ScalarKernel = std::function<double(const Inputs&, std::int64_t)>;

Comparison run_scalar(const std::string& json, InputKind kind, std::uint64_t seed,
                      const ScalarKernel& kernel) {
  const TestVector test = make_test_vector(ResolvedCase(parse_case(json)), {kind, {}, seed});
  const Expected& expected = test.tensors().outputs.front();
  Tensor actual(expected.dtype, expected.size());
  for (std::int64_t index = 0; index < actual.size(); ++index)
    actual.set(index, kernel(test.tensors().inputs, index));
  return compare(actual.bytes.data(), actual.size(), expected);
}

double truncated_to(double value, DType type) {
  return std::trunc(value / spacing(value, type)) * spacing(value, type);
}

bool shows_bias(const std::string& json, const ScalarKernel& kernel) {
  BiasTest bias;
  for (std::uint64_t seed = 0; seed < 300 && !bias.finding(); ++seed)
    bias.add(run_scalar(json, InputKind::ordinary, seed, kernel).statistics, parse_case(json));
  return bias.finding().has_value();
}

TEST(Bias, ShowsInATruncatedStoreOfAnyFloatType) {
  for (const DType type : {DType::f16, DType::bf16, DType::f32}) {
    const std::string json = fmt::format(
        R"({{"op": "elementwise", "function": "mul", "shape": [3], "dtype": "{}"}})", traits(type).name);
    EXPECT_FALSE(shows_bias(json, [](const Inputs& in, std::int64_t at) { return in[0][at] * in[1][at]; }));
    EXPECT_TRUE(shows_bias(
        json, [&](const Inputs& in, std::int64_t at) { return truncated_to(in[0][at] * in[1][at], type); }));
  }
}

TEST(Bias, AllowsASteadyErrorWithinAFunctionsLimit) {
  for (const char* type : {"f32", "f16"}) {
    EXPECT_FALSE(shows_bias(
        fmt::format(R"({{"op": "activation", "activation": "tanh", "shape": [64], "dtype": "{}"}})", type),
        [](const Inputs& in, std::int64_t at) { return std::tanh(in[0][at]) * (1 - 0x1p-21); }));
  }
}

TEST(Bias, AllowsAnErrorThatAllElementsOfALaunchShare) {
  EXPECT_FALSE(shows_bias(R"({"op": "rms_norm", "rows": 1, "n": 64, "has_gamma": false, "dtype": "f16"})",
                          [](const Inputs& in, std::int64_t at) {
                            double squares = 0;
                            for (const double x : in[0].values()) squares += x * x;
                            return in[0][at] * nearest(1 / std::sqrt(squares / 64 + 1e-6), DType::f16);
                          }));
}

// Adds the positive and the negative terms apart, or all in one sum.
ScalarKernel dot_kernel(std::int64_t terms, bool signs_apart, bool cuts_inputs) {
  return [=](const Inputs& in, std::int64_t row) {
    std::array<float, 2> sums{static_cast<float>(in[2][0]), 0};
    for (std::int64_t term = 0; term < terms; ++term) {
      const auto cut = [&](double x) { return cuts_inputs ? nearest(x * 0x1p6, DType::f16) * 0x1p-6 : x; };
      const auto product = static_cast<float>(cut(in[0][row * terms + term]) * cut(in[1][term]));
      sums.at(signs_apart && product < 0 ? 1 : 0) += product;
    }
    return sums[0] + sums[1];
  };
}

std::string dot_case(std::int64_t terms) {
  return fmt::format(R"({{"op": "fully_connected", "out_channels": 1, "shape": [8, {}]}})", terms);
}

TEST(LongSums, PassInAnyOrder) {
  for (const std::int64_t terms : {129, 576, 20000}) {
    for (const InputKind kind : input_kinds(parse_case(dot_case(terms)))) {
      for (const bool signs_apart : {false, true}) {
        const Comparison found = run_scalar(dot_case(terms), kind, 1, dot_kernel(terms, signs_apart, false));
        EXPECT_EQ(found.wrong, 0) << terms << " " << name_of(kind);
        EXPECT_LT(found.statistics.variance, 0.1) << terms;
      }
    }
  }
}

TEST(LongSums, FailWithInputsCutToTenBits) {
  const Comparison dense = run_scalar(dot_case(576), InputKind::ordinary, 1, dot_kernel(576, false, true));
  EXPECT_EQ(dense.wrong, 0);
  EXPECT_GT(dense.statistics.variance, 4);
  for (const std::int64_t terms : {576, 20000})
    EXPECT_GT(run_scalar(dot_case(terms), InputKind::sparse, 1, dot_kernel(terms, false, true)).wrong, 0)
        << terms;
}

// Welford's running mean rounds at the zeros of a sparse row too.
TEST(LongSums, SparseRowsAllowARunningMeanButNotOneTermTooFew) {
  for (const std::int64_t n : {768, 4096, 20000}) {
    const auto found = [n](std::int64_t divisor) {
      std::vector<std::pair<float, float>> moments;
      return run_scalar(
          fmt::format(R"({{"op": "layer_norm", "rows": 3, "n": {}, "has_gamma": false, "has_beta": false}})",
                      n),
          InputKind::sparse, 1, [&](const Inputs& in, std::int64_t at) {
            if (at % n == 0) {
              auto& [mean, squares] = moments.emplace_back();
              for (std::int64_t term = 0; term < n; ++term) {
                const auto x = static_cast<float>(in[0][at + term]);
                const float step = x - mean;
                mean += step / static_cast<float>(term + 1);
                squares += step * (x - mean);
              }
            }
            const auto [mean, squares] = moments.back();
            return (in[0][at] - mean) / std::sqrt(squares / static_cast<float>(divisor) + 1e-5F);
          });
    };
    EXPECT_LT(found(n).error.bound_used, 0.5) << n;
    EXPECT_TRUE(n > 4096 || found(n - 1).wrong > 0) << n;
  }
}

TEST(Subnormals, MayBeFlushedButNotMisread) {
  const auto count_wrong = [](double (*read)(double)) {
    std::int64_t wrong = 0;
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      wrong += run_scalar(R"({"op": "elementwise", "function": "mul", "shape": [64], "dtype": "f16"})",
                          InputKind::subnormal, seed,
                          [&](const Inputs& in, std::int64_t at) {
                            const auto value = [&](double x) { return std::abs(x) < 0x1p-14 ? read(x) : x; };
                            return value(in[0][at]) * value(in[1][at]);
                          })
                   .wrong;
    }
    return wrong;
  };
  EXPECT_EQ(count_wrong([](double x) { return x; }), 0);
  EXPECT_EQ(count_wrong([](double /*x*/) { return 0.0; }), 0);
  EXPECT_GT(count_wrong([](double x) { return std::copysign(0x1p-15, x) + x / 2; }), 0);
}

TEST(Requantisation, OnlyATieAfterTheFirstRoundingMayGoEitherWay) {
  const FixedPoint quarter(0.25F);
  EXPECT_TRUE(quarter.ends_in_tie(-6));
  EXPECT_TRUE(quarter.ends_in_tie(-7));
  EXPECT_FALSE(quarter.ends_in_tie(-5));
  EXPECT_FALSE(FixedPoint(0.75F).ends_in_tie(2));
}

}  // namespace
}  // namespace fuselab
