#include "harness/tune/surrogate.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

namespace fuselab {
namespace {

// These keep a step's cost the same however long the search and however large the space.
constexpr std::size_t kMostKnown = 256;
constexpr std::size_t kLargestPool = 12000;
constexpr std::size_t kCentresOfPool = 8;

std::size_t differing_values(const Space::Point& one, const Space::Point& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), std::size_t{0}, std::plus<>(),
                            std::not_equal_to<>());
}

double expected_improvement(double lead, double spread) {
  const double standard = lead / spread;
  return lead * std::erfc(-standard / std::numbers::sqrt2) / 2 +
         spread * std::exp(-standard * standard / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

// Standardised, and higher for faster points. Only ranks count, on a scale that spreads the top ones:
// so failures need no made-up time, and differences among slow points do not take up the model.
Eigen::VectorXd scores(const History& history, std::span<const std::size_t> points) {
  std::vector<double> sorted;
  for (const std::size_t point : points) sorted.push_back(history.cost[point]);
  std::ranges::sort(sorted);
  Eigen::VectorXd values(points.size());
  for (Eigen::Index index = 0; index < values.size(); ++index) {
    const auto [begin, end] = std::ranges::equal_range(sorted, history.cost[points[index]]);
    values[index] = -std::log(static_cast<double>((begin - sorted.begin()) + (end - sorted.begin())));
  }
  values.array() -= values.mean();
  return values / std::max(values.norm() / std::sqrt(static_cast<double>(points.size())), 1e-12);
}

}  // namespace

// The nearest to the best configurations, and a sample of the rest.
void Surrogate::choose_pool(const History& history, std::span<const std::size_t> ranked, Random& random) {
  pool_.resize(space_.points.size());
  std::iota(pool_.begin(), pool_.end(), 0);
  if (pool_.size() <= kLargestPool) return;
  std::vector<double> distance(pool_.size(), std::numeric_limits<double>::infinity());
  for (const std::size_t point : pool_) {
    if (history.is_taken[point]) continue;
    if (random.one_in(4 * std::ssize(pool_) / static_cast<std::int64_t>(kLargestPool))) distance[point] = 0;
    for (const std::size_t centre : ranked.first(std::min(ranked.size(), kCentresOfPool))) {
      const auto steps = static_cast<double>(differing_values(space_.points[point], space_.points[centre]));
      distance[point] = std::min(distance[point], steps + (centre == ranked.front() ? 0 : 0.5));
    }
    distance[point] += random.uniform(0, 0.5);
  }
  std::ranges::nth_element(pool_, pool_.begin() + kLargestPool, {},
                           [&](std::size_t point) { return distance[point]; });
  pool_.resize(kLargestPool);
}

void Surrogate::refit(const History& history, Random& random) {
  std::vector<std::size_t> measured;
  std::vector<std::size_t> pending;
  for (const std::size_t point : history.taken)
    (history.is_measured(point) ? measured : pending).push_back(point);
  std::ranges::stable_sort(measured, {}, [&](std::size_t point) { return history.cost[point]; });
  // The best half stay, and a sample of the others.
  for (std::size_t index = kMostKnown / 2; index < kMostKnown && measured.size() > kMostKnown; ++index)
    std::swap(measured[index],
              measured[random.whole(static_cast<std::int64_t>(index), std::ssize(measured) - 1)]);
  measured.resize(std::min(measured.size(), kMostKnown));
  similarity_.learn(measured, scores(history, measured));

  const std::size_t until_refit = std::clamp<std::size_t>(history.taken.size() / 6, 4, kMostKnown / 2);
  const auto room = static_cast<Eigen::Index>(measured.size() + pending.size() + until_refit);
  choose_pool(history, measured, random);
  known_.clear();
  factor_.resize(room, room);
  projected_.resize(std::ssize(pool_), room);
  variance_.setOnes(std::ssize(pool_));
  for (const std::size_t point : measured) condition_on(point);
  for (const std::size_t point : pending) condition_on(point);
  seen_ = history.taken.size();
  refit_at_ = seen_ + until_refit;
  best_at_refit_ = history.best;
}

void Surrogate::condition_on(std::size_t point) {
  const Eigen::Index count = std::ssize(known_);
  Eigen::VectorXd row(count);
  for (Eigen::Index index = 0; index < count; ++index) row[index] = similarity_.between(point, known_[index]);
  factor_.topLeftCorner(count, count).triangularView<Eigen::Lower>().solveInPlace(row);
  const double pivot = std::sqrt(std::max(1 + similarity_.noise() - row.squaredNorm(), similarity_.noise()));
  factor_.row(count).head(count) = row;
  factor_(count, count) = pivot;

  Eigen::VectorXf column(pool_.size());
  for (std::size_t index = 0; index < pool_.size(); ++index)
    column[index] = static_cast<float>(similarity_.between(point, pool_[index]));
  column.noalias() -= projected_.leftCols(count) * row.cast<float>();
  projected_.col(count) = column / static_cast<float>(pivot);
  variance_ -= projected_.col(count).array().square();
  known_.push_back(point);
}

std::size_t Surrogate::most_promising(const History& history, Random& random) {
  const bool is_pool_outdated = pool_.size() < space_.points.size() && history.best != best_at_refit_;
  if (history.taken.size() >= refit_at_ || is_pool_outdated) refit(history, random);
  for (; seen_ < history.taken.size(); ++seen_) condition_on(history.taken[seen_]);

  std::vector<std::size_t> measured = known_;
  std::erase_if(measured, [&](std::size_t point) { return !history.is_measured(point); });
  const Eigen::VectorXd observed = scores(history, measured);
  const Eigen::Index count = std::ssize(known_);
  Eigen::VectorXd surprise = Eigen::VectorXd::Zero(count);
  for (Eigen::Index index = 0, next = 0; index < count; ++index) {
    if (!history.is_measured(known_[index])) continue;
    surprise[index] =
        (observed[next++] - factor_.row(index).head(index).dot(surprise.head(index))) / factor_(index, index);
  }
  const Eigen::VectorXf mean = projected_.leftCols(count) * surprise.cast<float>();
  const double scale = std::max(surprise.squaredNorm() / static_cast<double>(measured.size()), 1e-6);

  const double best = observed.maxCoeff();
  std::size_t chosen = 0;
  double greatest = -1;
  for (std::size_t index = 0; index < pool_.size(); ++index) {
    if (history.is_taken[pool_[index]]) continue;
    const double gain =
        expected_improvement(mean[index] - best, std::sqrt(scale * std::max(variance_[index], 1e-6F)));
    if (std::max(gain, 0.0) <= greatest) continue;
    greatest = std::max(gain, 0.0);
    chosen = pool_[index];
  }
  return chosen;
}

}  // namespace fuselab
