#include "harness/tune/budget.h"

#include <algorithm>
#include <optional>

namespace fuselab {
namespace {

constexpr double kShareOfFirstSearch = 0.4;
// Later finals are spared the defaults' gate, but they may have more new winners.
constexpr double kLeastShareOfFinals = 0.15;
constexpr double kLeastShareOfSearch = 0.05;

}  // namespace

std::vector<std::size_t> deal_evaluations(const std::vector<BudgetClaim>& claims, double seconds) {
  std::vector<std::size_t> counts(claims.size());
  const auto due = [&](std::size_t index) {
    const BudgetClaim& claim = claims[index];
    return static_cast<double>(claim.evaluated + counts[index] + 1) * claim.seconds_each / claim.weight;
  };
  while (seconds > 0) {
    std::optional<std::size_t> next;
    for (std::size_t index = 0; index < claims.size(); ++index) {
      if (counts[index] < claims[index].room && (!next || due(index) < due(*next))) next = index;
    }
    // The others must not get ahead of one that is waiting for its next batch.
    if (!next || counts[*next] == claims[*next].batch) break;
    ++counts[*next];
    seconds -= claims[*next].seconds_each;
  }
  return counts;
}

double Budget::seconds_of_search(double left) const {
  if (finals_ < 0) return kShareOfFirstSearch * std::max(left, 0.0);
  const double seconds = left - std::max(finals_, kLeastShareOfFinals * left);
  return seconds > kLeastShareOfSearch * whole_ ? std::max(seconds, 0.0) : 0;
}

}  // namespace fuselab
