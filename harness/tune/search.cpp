#include "harness/tune/search.h"

#include <limits>
#include <numeric>

#include "harness/tune/surrogate.h"

namespace fuselab {
namespace {

constexpr std::size_t kDrawsBeforeModel = 8;
// Each of those is the most novel of this many.
constexpr std::size_t kCandidatesOfDraw = 10;
// After this many repeats in a row, a space that is not listed counts as used up.
constexpr std::size_t kMostRepeats = 1000;
// Beside such a space, the listed configurations get one draw in this many.
constexpr std::int64_t kDrawsPerListed = 4;

}  // namespace

Search::Search(const Space& space, Strategy strategy, std::uint64_t seed, std::deque<Space::Point> starts)
    : space_(space),
      strategy_(strategy),
      random_(seed),
      starts_(std::move(starts)),
      open_(space.listed.size()),
      surrogate_(std::make_unique<Surrogate>(space)) {
  std::iota(open_.rbegin(), open_.rend(), 0);
}

Search::~Search() = default;

std::size_t Search::take(const Space::Point& point) {
  const auto [entry, is_new] = history_.position_of.try_emplace(point, history_.taken.size());
  if (is_new) {
    history_.taken.push_back(point);
    history_.cost.push_back(std::numeric_limits<double>::quiet_NaN());
  }
  return entry->second;
}

// Up to `count` that are not taken.
Space::Points Search::at_random(std::size_t count) {
  Space::Points points;
  const auto add_listed = [&] {
    while (points.size() < count && !open_.empty()) {
      std::swap(open_.back(), open_[random_.whole(0, std::ssize(open_) - 1)]);
      if (const Space::Point& point = space_.listed[open_.back()]; !history_.is_taken(point))
        points.push_back(point);
      else
        open_.pop_back();
    }
  };
  if (!space_.draw || random_.one_in(kDrawsPerListed)) add_listed();
  for (std::size_t repeats = 0; space_.draw && points.empty() && repeats < kMostRepeats;) {
    points = space_.draw(nullptr, count, random_);
    if (points.empty()) break;
    repeats += std::erase_if(points, [&](const Space::Point& point) { return history_.is_taken(point); });
  }
  if (points.empty()) add_listed();
  return points;
}

std::optional<Space::Point> Search::choose() {
  while (!starts_.empty() && history_.is_taken(starts_.front())) starts_.pop_front();
  if (!starts_.empty()) return starts_.front();
  if (strategy_ == Strategy::exhaustive) {
    while (!open_.empty() && history_.is_taken(space_.listed[open_.back()])) open_.pop_back();
    return open_.empty() ? std::nullopt : std::optional(space_.listed[open_.back()]);
  }
  const bool is_guided = strategy_ == Strategy::bayesian;
  const bool is_early = evaluations() < kDrawsBeforeModel;
  if (is_guided && history_.best && !is_early) {
    if (std::optional<Space::Point> point = surrogate_->most_promising(history_, random_)) return point;
  }
  const Space::Points candidates = at_random(is_guided && is_early ? kCandidatesOfDraw : 1);
  if (candidates.empty()) return std::nullopt;
  return candidates[candidates.size() > 1 ? surrogate_->most_novel(candidates, history_) : 0];
}

std::optional<Space::Point> Search::next() {
  std::optional<Space::Point> point = choose();
  if (point) take(*point);
  return point;
}

void Search::tell(const Space::Point& point, double cost) {
  const std::size_t position = take(point);
  history_.cost[position] = cost;
  if (std::isfinite(cost) && (!history_.best || cost < history_.cost[*history_.best]))
    history_.best = position;
}

}  // namespace fuselab
