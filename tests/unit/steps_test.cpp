#include "harness/results/compare/steps.h"

#include <gmock/gmock.h>

#include "reference/common/random.h"

namespace fuselab {
namespace {

std::vector<Level> noisy_levels(Random& random, const std::vector<std::pair<int, double>>& levels) {
  std::vector<Level> costs;
  for (const auto& [count, level] : levels) {
    for (int run = 0; run < count; ++run)
      costs.push_back({level * (1 + random.uniform(-0.04, 0.04) + random.uniform(-0.04, 0.04)), 0.05});
  }
  return costs;
}

TEST(Steps, AreFoundWhereTheyAreAndNowhereElse) {
  Random random(1);
  for (int series = 0; series < 200; ++series)
    EXPECT_THAT(find_steps(noisy_levels(random, {{100, 50}})), testing::IsEmpty());
  const auto positions = [&](const std::vector<std::pair<int, double>>& levels) {
    std::vector<std::size_t> found;
    for (const Step& step : find_steps(noisy_levels(random, levels))) found.push_back(step.position);
    return found;
  };
  EXPECT_THAT(positions({{40, 100}, {10, 130}, {40, 100}}), testing::ElementsAre(40, 50));
  EXPECT_THAT(positions({{20, 100}, {1, 300}, {20, 100}}), testing::IsEmpty());
  EXPECT_THAT(positions({{20, 100}, {1, 150}}), testing::ElementsAre(20));
  EXPECT_THAT(positions({{1, 100}, {1, 200}}), testing::ElementsAre(1));
  EXPECT_EQ(find_steps({{100}, {100}, {101}}).at(0).ratio, 1.01);
}

TEST(Steps, OfTheMachineAreNotPutDownToTheKernel) {
  const auto history = [](double cost, double compute) {
    std::vector<Level> levels(20, {1e6, 0.02, 0.05, {30'000, 100'000}});
    levels.resize(30, {cost, 0.02, 0.05, {compute, 100'000}});
    return levels;
  };
  EXPECT_THAT(find_steps(history(1.25e6, 37'500)), testing::IsEmpty());
  EXPECT_THAT(find_steps(history(1e6, 37'500)), testing::IsEmpty());
  EXPECT_NEAR(find_steps(history(1.25e6, 30'000)).at(0).ratio, 1.25, 1e-9);
}

}  // namespace
}  // namespace fuselab
