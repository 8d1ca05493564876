#include "harness/tune/search.h"

#include <gmock/gmock.h>

#include <set>

#include "harness/support/statistics.h"
#include "harness/tune/budget.h"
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
    space.listed.emplace_back(at.begin(), at.end());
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
    Space::Points points(batch_size);
    std::ranges::generate(points, [&] { return search.next().value(); });
    for (const Space::Point& point : points) {
      search.tell(point, bowl(point));
      best = std::min(best, bowl(point));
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

TEST(Search, LearnsInASpaceThatIsOnlyDrawnFrom) {
  Space space = grid_space({10});
  space.levels.resize(6, space.levels.front());
  space.listed = {Space::Point(6, 9)};
  space.draw = [](const Space::Point* centre, std::size_t count, Random& random) {
    Space::Points points(count, centre != nullptr ? *centre : Space::Point(6));
    for (Space::Point& point : points) {
      for (std::uint32_t& level : point) {
        if (centre == nullptr || random.one_in(4)) level = random.whole(0, 9);
      }
    }
    return points;
  };
  EXPECT_LE(best_found(space, Strategy::bayesian, 20, 4), 3);
  EXPECT_GT(best_found(space, Strategy::random, 20, 4), 3);
}

TEST(Search, GivesEachPointOnceAndItsStartsFirst) {
  const Space space = grid_space({9, 9, 2});
  const Space::Points& all = space.listed;
  for (const Strategy strategy : {Strategy::bayesian, Strategy::random, Strategy::exhaustive}) {
    Search search(space, strategy, 7, {all[5], all[40], all[6]});
    search.put_first({all[40]});
    search.tell(all[6], 10);
    Space::Points taken;
    while (const std::optional<Space::Point> point = search.next())
      search.tell(taken.emplace_back(*point), bowl(*point));
    EXPECT_EQ(taken.size(), all.size() - 1);
    EXPECT_EQ(std::set(taken.begin(), taken.end()).size(), taken.size());
    EXPECT_THAT(std::vector(taken.begin(), taken.begin() + 2), testing::ElementsAre(all[40], all[5]));
  }
}

TEST(Budget, GoesWhereTheTimeIs) {
  using testing::ElementsAre;
  const auto claim = [](double weight, double seconds_each, std::size_t evaluated = 0,
                        std::size_t room = 99) {
    return BudgetClaim{weight, seconds_each, evaluated, 50, room};
  };
  EXPECT_THAT(deal_evaluations({claim(3, 1), claim(1, 1)}, 12), ElementsAre(9, 3));
  EXPECT_THAT(deal_evaluations({claim(1, 2), claim(1, 1)}, 12), ElementsAre(3, 6));
  EXPECT_THAT(deal_evaluations({claim(1, 1, 6), claim(1, 1)}, 12), ElementsAre(3, 9));
  // What a case has no variants for goes to the others. What it cannot take in one batch waits for it.
  EXPECT_THAT(deal_evaluations({claim(3, 1, 0, 2), claim(1, 1)}, 12), ElementsAre(2, 10));
  EXPECT_THAT(deal_evaluations({claim(10, 1), claim(1, 1)}, 999), ElementsAre(50, 5));
  EXPECT_THAT(deal_evaluations({claim(1, 1)}, 0), ElementsAre(0));
}

TEST(Budget, SearchesAgainWithWhatTheFinalsLeave) {
  Budget budget(100);
  EXPECT_DOUBLE_EQ(budget.seconds_of_search(100), 40);
  budget.note_finals(15);
  EXPECT_DOUBLE_EQ(budget.seconds_of_search(45), 30);
  EXPECT_EQ(budget.seconds_of_search(16), 0);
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
