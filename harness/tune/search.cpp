#include "harness/tune/search.h"

#include <limits>
#include <numeric>

#include "harness/tune/surrogate.h"

namespace fuselab {
namespace {

constexpr std::size_t kDrawsBeforeModel = 12;

}  // namespace

Search::Search(const Space& space, Strategy strategy, std::uint64_t seed, std::deque<std::size_t> starts)
    : strategy_(strategy),
      random_(seed),
      starts_(std::move(starts)),
      queue_(space.points.size()),
      history_{{},
               std::vector<bool>(space.points.size()),
               std::vector<double>(space.points.size(), std::numeric_limits<double>::quiet_NaN()),
               std::nullopt},
      surrogate_(std::make_unique<Surrogate>(space)) {
  std::iota(queue_.begin(), queue_.end(), 0);
  // std::shuffle differs between libraries, and a seed must mean the same everywhere.
  for (std::int64_t index = std::ssize(queue_) - 1; index > 0 && strategy != Strategy::exhaustive; --index)
    std::swap(queue_[index], queue_[random_.whole(0, index)]);
}

Search::~Search() = default;

void Search::take(std::size_t point) {
  if (history_.is_taken[point]) return;
  history_.is_taken[point] = true;
  history_.taken.push_back(point);
}

std::optional<std::size_t> Search::next() {
  for (std::deque<std::size_t>* list : {&starts_, &queue_}) {
    while (!list->empty() && history_.is_taken[list->front()]) list->pop_front();
  }
  if (queue_.empty()) return std::nullopt;
  const bool has_model =
      strategy_ == Strategy::bayesian && history_.best && evaluations() >= kDrawsBeforeModel;
  const std::size_t point = !starts_.empty() ? starts_.front()
                            : has_model      ? surrogate_->most_promising(history_, random_)
                                             : queue_.front();
  take(point);
  return point;
}

void Search::tell(std::size_t point, double cost) {
  take(point);
  history_.cost[point] = cost;
  if (std::isfinite(cost) && (!history_.best || cost < history_.cost[*history_.best])) history_.best = point;
}

}  // namespace fuselab
