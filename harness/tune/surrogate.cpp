#include "harness/tune/surrogate.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>

namespace fuselab {
namespace {

// This keeps a step's cost the same however long the search.
constexpr std::size_t kMostKnown = 256;
constexpr double kShareBelowCeiling = 0.85;
// Times have outliers that a Gaussian process does not expect, so its doubt is taken as this much larger.
constexpr double kDoubt = 1.6;
// Hardware comes in powers of two. A size that is none must promise this many times as much to be tried.
constexpr double kOddsAgainstUneven = 12;
// The same before there is a model, in units of similarity.
constexpr float kSimilarityOfUneven = 0.2F;

double expected_improvement(double lead, double spread) {
  const double standard = lead / spread;
  return lead * std::erfc(-standard / std::numbers::sqrt2) / 2 +
         spread * std::exp(-standard * standard / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

// Standardised logarithms, higher for faster points. The slowest and the failures all count as the same
// ceiling, so that they do not take up the model.
Eigen::VectorXf scores(const History& history, std::span<const std::size_t> positions) {
  std::vector<double> times;
  for (const std::size_t position : positions) {
    if (std::isfinite(history.cost[position])) times.push_back(history.cost[position]);
  }
  std::ranges::sort(times);
  const double slow = times[static_cast<std::size_t>(kShareBelowCeiling * static_cast<double>(times.size()))];
  const double ceiling = slow > times.front() ? slow : 2 * slow;
  Eigen::VectorXf values(positions.size());
  for (Eigen::Index index = 0; index < values.size(); ++index)
    values[index] = static_cast<float>(std::log(ceiling / std::min(history.cost[positions[index]], ceiling)));
  values.array() -= values.mean();
  return values / std::max(values.norm() / std::sqrt(static_cast<float>(positions.size())), 1e-6F);
}

}  // namespace

Similarity::Features Surrogate::features_of(const History& history,
                                            std::span<const std::size_t> positions) const {
  Space::Points points;
  for (const std::size_t position : positions) points.push_back(history.taken[position]);
  return similarity_.features(points);
}

std::size_t Surrogate::most_novel(const Space::Points& points, const History& history) const {
  Eigen::VectorXf alike =
      similarity_.between(similarity_.features(points), similarity_.features(history.taken)).rowwise().sum() /
      std::max(1.0F, static_cast<float>(history.taken.size()));
  for (Eigen::Index index = 0; index < alike.size(); ++index)
    alike[index] += kSimilarityOfUneven * similarity_.uneven_sizes(points[index]);
  return std::min_element(alike.begin(), alike.end()) - alike.begin();
}

void Surrogate::refit(const History& history, Random& random) {
  std::vector<std::size_t> pending;
  known_.clear();
  for (seen_ = 0; seen_ < history.taken.size(); ++seen_)
    (history.is_measured(seen_) ? known_ : pending).push_back(seen_);
  std::ranges::stable_sort(known_, {}, [&](std::size_t position) { return history.cost[position]; });
  // The best half stay, and a sample of the others.
  for (std::size_t index = kMostKnown / 2; index < kMostKnown && known_.size() > kMostKnown; ++index)
    std::swap(known_[index], known_[random.whole(static_cast<std::int64_t>(index), std::ssize(known_) - 1)]);
  known_.resize(std::min(known_.size(), kMostKnown));
  if (seen_ >= learn_at_) {
    similarity_.learn(features_of(history, known_), scores(history, known_));
    learn_at_ = seen_ + std::clamp<std::size_t>(seen_ / 5, 4, kMostKnown / 4);
  }
  best_at_refit_ = history.best;

  pool_ = candidates_.choose(history, known_, random);
  pool_features_ = similarity_.features(pool_);
  belief_.clear();
  for (const Space::Point& point : pool_)
    belief_.push_back(std::pow(kOddsAgainstUneven, -similarity_.uneven_sizes(point)));

  known_.insert(known_.end(), pending.begin(), pending.end());
  const Similarity::Features known = features_of(history, known_);
  const Eigen::Index count = known.rows();
  const Eigen::Index room = count + static_cast<Eigen::Index>(learn_at_ - seen_);
  Eigen::MatrixXf covariance = similarity_.between(known, known);
  covariance.diagonal().array() += similarity_.noise();
  const Eigen::LLT<Eigen::MatrixXf> cholesky(covariance);
  factor_ = cholesky.matrixL();
  factor_.conservativeResize(room, room);
  projected_ = similarity_.between(pool_features_, known);
  cholesky.matrixU().solveInPlace<Eigen::OnTheRight>(projected_);
  variance_.setConstant(projected_.rows(), Similarity::kVariance);
  for (Eigen::Index index = 0; index < count; ++index) variance_ -= projected_.col(index).array().square();
  projected_.conservativeResize(Eigen::NoChange, room);
}

void Surrogate::condition_on(const History& history, std::size_t position) {
  const Eigen::Index count = std::ssize(known_);
  const Similarity::Features point = features_of(history, {&position, 1});
  Eigen::VectorXf row = similarity_.between(features_of(history, known_), point);
  factor_.topLeftCorner(count, count).triangularView<Eigen::Lower>().solveInPlace(row);
  const float pivot =
      std::sqrt(std::max(Similarity::kVariance - row.squaredNorm(), 0.0F) + similarity_.noise());
  factor_.row(count).head(count) = row;
  factor_(count, count) = pivot;

  Eigen::VectorXf column = similarity_.between(pool_features_, point);
  column.noalias() -= projected_.leftCols(count) * row;
  projected_.col(count) = column / pivot;
  variance_ -= projected_.col(count).array().square();
  known_.push_back(position);
}

std::optional<Space::Point> Surrogate::most_promising(const History& history, Random& random) {
  if (history.taken.size() >= learn_at_ || (!candidates_.is_whole() && history.best != best_at_refit_))
    refit(history, random);
  for (; seen_ < history.taken.size(); ++seen_) condition_on(history, seen_);

  std::vector<std::size_t> measured = known_;
  std::erase_if(measured, [&](std::size_t position) { return !history.is_measured(position); });
  const Eigen::VectorXf observed = scores(history, measured);
  const Eigen::Index count = std::ssize(known_);
  Eigen::VectorXf surprise = Eigen::VectorXf::Zero(count);
  for (Eigen::Index index = 0, next = 0; index < count; ++index) {
    if (!history.is_measured(known_[index])) continue;
    surprise[index] =
        (observed[next++] - factor_.row(index).head(index).dot(surprise.head(index))) / factor_(index, index);
  }
  const Eigen::VectorXf mean = projected_.leftCols(count) * surprise;
  const float scale = std::max(surprise.squaredNorm() / static_cast<float>(measured.size()), 1e-6F);

  const float best = observed.maxCoeff();
  const Space::Point* chosen = nullptr;
  double greatest = -1;
  for (Eigen::Index index = 0; index < mean.size(); ++index) {
    const double spread = kDoubt * std::sqrt(scale * std::max(variance_[index], 1e-6F));
    const double gain = belief_[index] * expected_improvement(mean[index] - best, spread);
    if (gain > greatest && !history.is_taken(pool_[index])) {
      greatest = gain;
      chosen = &pool_[index];
    }
  }
  return chosen != nullptr ? std::optional(*chosen) : std::nullopt;
}

}  // namespace fuselab
