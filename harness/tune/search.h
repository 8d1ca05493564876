#pragma once

#include <cmath>
#include <deque>
#include <memory>
#include <optional>

#include "harness/tune/space.h"
#include "reference/common/random.h"

namespace fuselab {

class Surrogate;

enum class Strategy : std::uint8_t { bayesian, exhaustive, random };

// What a search has tried.
struct History {
  std::vector<std::size_t> taken;
  std::vector<bool> is_taken;
  // NaN until it is measured; infinite for a configuration that failed.
  std::vector<double> cost;
  std::optional<std::size_t> best;

  bool is_measured(std::size_t point) const { return !std::isnan(cost[point]); }
};

// Chooses which configurations to evaluate. It never gives one twice.
class Search {
 public:
  // `starts` come first, in their order.
  Search(const Space& space, Strategy strategy, std::uint64_t seed, std::deque<std::size_t> starts = {});
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search();

  // Several may be taken before any is told. Nothing once all are taken.
  std::optional<std::size_t> next();
  // Also for one that an earlier run has evaluated. A failure's cost is infinite.
  void tell(std::size_t point, double cost);

  std::size_t evaluations() const { return history_.taken.size(); }

 private:
  void take(std::size_t point);

  Strategy strategy_;
  Random random_;
  std::deque<std::size_t> starts_;
  // Every configuration, in the order in which they are taken where no model decides.
  std::deque<std::size_t> queue_;
  History history_;
  std::unique_ptr<Surrogate> surrogate_;
};

}  // namespace fuselab
