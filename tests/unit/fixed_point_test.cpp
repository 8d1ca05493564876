#include <fixedpoint/fixedpoint.h>
#include <gtest/gtest.h>

#include "reference/common/quantization.h"
#include "reference/common/random.h"

namespace fuselab {
namespace {

TEST(FixedPoint, RoundsTwice) {
  EXPECT_EQ(FixedPoint(0.1F).multiplier, 1717986944);
  EXPECT_EQ(FixedPoint(0.1F).shift, 3);
  const std::vector<std::tuple<float, int, int>> rows{{0.25F, 5, 2},     {0.25F, -5, -1}, {0.25F, 6, 2},
                                                      {0.25F, -6, -2},   {0.5F, 3, 2},    {0.5F, -3, -1},
                                                      {0.1F, 1234, 123}, {1.5F, 7, 11},   {1.5F, -7, -10}};
  for (const auto& [factor, accumulator, wanted] : rows)
    EXPECT_EQ(FixedPoint(factor).apply(accumulator), wanted) << factor << " " << accumulator;
}

TEST(FixedPoint, AgreesWithGemmlowpOnAMillionCases) {
  Random random(1);
  for (int compared = 0; compared < 1000000;) {
    // Powers of two make ties.
    const double magnitude = random.magnitude(0x1p-24, 64);
    const FixedPoint fixed(
        static_cast<float>(random.one_in(4) ? std::exp2(std::ilogb(magnitude)) : magnitude));
    const auto accumulator = static_cast<std::int32_t>(random.sign() * random.magnitude(1, 0x1p31 - 1));
    if (fixed.overflows(accumulator)) continue;
    const std::int32_t high = gemmlowp::SaturatingRoundingDoublingHighMul(
        accumulator * (1 << std::max(0, -fixed.shift)), fixed.multiplier);
    ASSERT_EQ(fixed.apply(accumulator), gemmlowp::RoundingDivideByPOT(high, std::max(0, fixed.shift)))
        << accumulator << " " << fixed.multiplier << " " << fixed.shift;
    ++compared;
  }
}

}  // namespace
}  // namespace fuselab
