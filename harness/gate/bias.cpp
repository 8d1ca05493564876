#include "harness/gate/bias.h"

#include <fmt/format.h>

#include "harness/gate/claims.h"

namespace fuselab {
namespace {

// One side must come up 24 times more than four times as often as the other. A fair coin ever gets there with
// a chance of under 2e-7.
constexpr int kCertainLead = 24;
constexpr int kWeightOfOtherSide = 4;

}  // namespace

void BiasTest::add(const ErrorStatistics& launch, const Case& c) {
  // Probes grow, and a later one has more elements to show it.
  if (!shown_on_ || multiply_adds(c) <= kMostProbeWork) shown_on_ = c;
  for (std::size_t side = 0; side < launches_.size(); ++side)
    launches_.at(side) += launch.has(static_cast<Side>(side)) ? 1 : 0;
}

std::optional<std::size_t> BiasTest::side_with_lead(int lead) const {
  for (std::size_t side = 0; side < launches_.size(); ++side) {
    if (launches_.at(side) - kWeightOfOtherSide * launches_.at(side ^ 1U) >= lead) return side;
  }
  return std::nullopt;
}

std::optional<std::string> BiasTest::finding() const {
  constexpr std::array<const char*, 4> kDirections{"toward zero", "away from zero", "downward", "upward"};
  const std::optional<std::size_t> side = side_with_lead(kCertainLead);
  if (!side) return std::nullopt;
  return fmt::format(
      "the results are biased {0}: {1} launches had elements that were over 3/4 of a step off in that "
      "direction, and {2} in the other\neach element is within its bound, but a conversion that rounds {0}, "
      "and "
      "not to nearest, does this",
      kDirections.at(*side), launches_.at(*side), launches_.at(*side ^ 1U));
}

}  // namespace fuselab
