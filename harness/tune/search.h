#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "harness/tune/space.h"

namespace fuselab {

class Surrogate;

enum class Strategy : std::uint8_t { bayesian, exhaustive, random };

// What a search has tried.
struct History {
  Space::Points taken;
  // For each of those: NaN until it is measured, and infinite if it failed.
  std::vector<double> cost;
  std::map<Space::Point, std::size_t> position_of;
  std::optional<std::size_t> best;

  bool is_taken(const Space::Point& point) const { return position_of.contains(point); }
  bool is_measured(std::size_t position) const { return !std::isnan(cost[position]); }
};

// Chooses which configurations to evaluate. It never gives one twice.
class Search {
 public:
  // `starts` come first, in their order. An exhaustive search takes only those and the listed ones.
  Search(const Space& space, Strategy strategy, std::uint64_t seed, std::deque<Space::Point> starts = {});
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search();

  // These come next, in their order.
  void put_first(const Space::Points& points) {
    starts_.insert(starts_.begin(), points.begin(), points.end());
  }
  // Several may be taken before any is told. Nothing once no other can be found.
  std::optional<Space::Point> next();
  // Also for one that an earlier run has evaluated. A failure's cost is infinite.
  void tell(const Space::Point& point, double cost);

  Strategy strategy() const { return strategy_; }
  std::size_t evaluations() const { return history_.taken.size(); }

 private:
  std::size_t take(const Space::Point& point);
  std::optional<Space::Point> choose();
  Space::Points at_random(std::size_t count);

  const Space& space_;
  Strategy strategy_;
  Random random_;
  std::deque<Space::Point> starts_;
  // The listed configurations, last first. Those that are taken leave when they are met.
  std::vector<std::size_t> open_;
  History history_;
  std::unique_ptr<Surrogate> surrogate_;
};

}  // namespace fuselab
