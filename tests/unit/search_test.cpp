#include "harness/tune/search.h"

#include <gmock/gmock.h>

#include "harness/support/statistics.h"
#include "reference/tensor/tensor.h"

namespace fuselab {
namespace {

Space grid_space(const Shape& sizes) {
  Space space;
  for (const std::int64_t size : sizes) {
    std::vector<double>& levels = space.levels.emplace_back(size);
    std::iota(levels.begin(), levels.end(), 1);
  }
  for (std::int64_t index = 0; index < element_count(sizes); ++index) {
    const Shape at = coordinates_of(index, sizes);
    space.points.emplace_back(at.begin(), at.end());
  }
  return space;
}

// A bowl around 3 on each axis, with a corner that fails.
double bowl(const Space::Point& point) {
  double cost = point[0] > 7 && point[1] > 7 ? kInfinity : 1;
  for (const std::uint32_t level : point) cost += std::pow(level - 3.0, 2);
  return cost;
}

double best_found(const Space& space, Strategy strategy, int batches, int batch_size) {
  Search search(space, strategy, 1);
  double best = kInfinity;
  for (int batch = 0; batch < batches; ++batch) {
    std::vector<std::size_t> points(batch_size);
    std::ranges::generate(points, [&] { return search.next().value(); });
    for (const std::size_t point : points) {
      search.tell(point, bowl(space.points[point]));
      best = std::min(best, bowl(space.points[point]));
    }
  }
  return best;
}

TEST(Search, LearnsWhereChanceDoesNot) {
  const Space space = grid_space({10, 10, 10, 10});
  EXPECT_EQ(best_found(space, Strategy::bayesian, 20, 4), 1);
  EXPECT_GT(best_found(space, Strategy::random, 20, 4), 1);
}

TEST(Search, LearnsInASpaceTooLargeToPredictWhole) {
  EXPECT_LE(best_found(grid_space({10, 10, 10, 10, 10}), Strategy::bayesian, 100, 1), 2);
}

TEST(Search, GivesEachPointOnceAndItsStartsFirst) {
  const Space space = grid_space({9, 9, 5});
  for (const Strategy strategy : {Strategy::bayesian, Strategy::random, Strategy::exhaustive}) {
    Search search(space, strategy, 7, {40, 5, 40, 6});
    search.tell(6, 10);
    std::vector<std::size_t> taken;
    while (const std::optional<std::size_t> point = search.next())
      search.tell(taken.emplace_back(*point), bowl(space.points[*point]));
    EXPECT_EQ(taken.size(), space.points.size() - 1);
    EXPECT_EQ(std::set(taken.begin(), taken.end()).size(), taken.size());
    EXPECT_THAT(std::vector(taken.begin(), taken.begin() + 2), testing::ElementsAre(40, 5));
  }
}

TEST(MedianRatio, HasTheSignTestsInterval) {
  std::vector<double> ratios(12);
  std::iota(ratios.begin(), ratios.end(), 1);
  // At most two of twelve lie on one side with a chance of 79 in 4096.
  const Ratio ratio = median_ratio(ratios, 0.05);
  EXPECT_EQ(std::tuple(ratio.value, ratio.low, ratio.high), std::tuple(6.5, 3, 10));
  EXPECT_EQ(median_ratio({1, 2, 3}, 0.05).high, kInfinity);
}

}  // namespace
}  // namespace fuselab
