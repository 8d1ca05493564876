#include "harness/tune/candidates.h"

#include <algorithm>
#include <numeric>

namespace fuselab {
namespace {

constexpr std::size_t kMostListed = 5000;
// Of those, where there are more.
constexpr std::size_t kListedAtRandom = 2000;
constexpr std::size_t kCentres = 8;
constexpr std::size_t kDrawsNearBest = 400;
constexpr std::size_t kDrawsNearOthers = 40;
constexpr std::size_t kNewDraws = 100;
constexpr std::size_t kLargestSample = 600;

std::size_t differing_values(const Space::Point& one, const Space::Point& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), std::size_t{0}, std::plus<>(),
                            std::not_equal_to<>());
}

}  // namespace

bool CandidatePool::is_whole() const { return !space_.draw && space_.listed.size() <= kMostListed; }

Space::Points CandidatePool::from_listed(const Space::Points& centres, Random& random) const {
  const Space::Points& listed = space_.listed;
  if (listed.size() <= kMostListed) return listed;
  std::vector<std::pair<double, const Space::Point*>> by_distance;
  for (const Space::Point& point : listed) {
    std::size_t halves = 2 * differing_values(point, centres.front());
    for (const Space::Point& centre : std::span(centres).subspan(1))
      halves = std::min(halves, 2 * differing_values(point, centre) + 1);
    const bool is_sampled = random.uniform(0, static_cast<double>(listed.size())) < kListedAtRandom;
    by_distance.emplace_back(is_sampled ? 0 : static_cast<double>(halves) + random.uniform(0, 1), &point);
  }
  std::ranges::nth_element(by_distance, by_distance.begin() + kMostListed);
  Space::Points points;
  for (const auto& [distance, point] : std::span(by_distance).first(kMostListed)) points.push_back(*point);
  return points;
}

Space::Points CandidatePool::choose(const History& history, std::span<const std::size_t> ranked,
                                    Random& random) {
  Space::Points centres;
  for (const std::size_t position : ranked.first(std::min(ranked.size(), kCentres)))
    centres.push_back(history.taken[position]);
  Space::Points points = from_listed(centres, random);
  if (space_.draw) {
    const auto add = [](Space::Points& to, const Space::Points& more) {
      to.insert(to.begin(), more.begin(), more.end());
    };
    add(sample_, space_.draw(nullptr, sample_.empty() ? kLargestSample : kNewDraws, random));
    sample_.resize(std::min(sample_.size(), kLargestSample));
    add(points, sample_);
    for (const Space::Point& centre : centres)
      add(points,
          space_.draw(&centre, &centre == centres.data() ? kDrawsNearBest : kDrawsNearOthers, random));
    std::ranges::sort(points);
    points.erase(std::ranges::unique(points).begin(), points.end());
  }
  std::erase_if(points, [&](const Space::Point& point) { return history.is_taken(point); });
  return points;
}

}  // namespace fuselab
