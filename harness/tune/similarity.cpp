#include "harness/tune/similarity.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace fuselab {
namespace {

constexpr double kUsualNominalWeight = 0.1;
// For a parameter whose values have no order to tell them apart.
constexpr double kUsualLoneWeight = 0.25;
constexpr double kUsualOrdinalWeight = 1;
constexpr double kUsualPowerWeight = 0.15;
constexpr double kUsualNoise = 0.01;
constexpr double kLeastNoise = 1e-4;
// Of the normal prior on each logarithm.
constexpr double kPriorVariance = 1;
constexpr int kLearningSteps = 8;
constexpr double kFirstStep = 0.4;

bool is_power_of_two(double value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5;
}

}  // namespace

double Similarity::Aspect::distance(const Space::Point& one, const Space::Point& other) const {
  if (is_nominal) return one[parameter] != other[parameter] ? 1 : 0;
  const double apart = position[one[parameter]] - position[other[parameter]];
  return apart * apart;
}

Similarity::Similarity(const Space& space) : space_(space) {
  for (std::size_t parameter = 0; parameter < space.levels.size(); ++parameter) add_aspects(parameter);
  usual_.resize(std::ssize(aspects_) + 1);
  for (std::size_t index = 0; index < aspects_.size(); ++index)
    usual_[index] = std::log(aspects_[index].usual_weight);
  usual_[std::ssize(aspects_)] = std::log(kUsualNoise);
  log_weights_ = usual_;
  weights_ = usual_.array().exp();
}

void Similarity::add_aspects(std::size_t parameter) {
  const std::vector<double>& levels = space_.levels[parameter];
  if (levels.size() < 2) return;
  std::vector<double> numbers = levels;
  std::erase_if(numbers, [](double value) { return std::isnan(value); });
  std::ranges::sort(numbers);
  const bool is_ordered = numbers.size() > 2;
  aspects_.push_back({parameter, {}, true, is_ordered ? kUsualNominalWeight : kUsualLoneWeight});
  if (!is_ordered) return;
  Aspect order{parameter, {}, false, kUsualOrdinalWeight};
  Aspect power{parameter, {}, false, kUsualPowerWeight};
  for (const double value : levels) {
    const auto rank = static_cast<double>(std::ranges::lower_bound(numbers, value) - numbers.begin());
    order.position.push_back(rank / static_cast<double>(numbers.size() - 1));
    power.position.push_back(is_power_of_two(value) ? 1 : 0);
  }
  aspects_.push_back(order);
  if (std::ranges::any_of(numbers, is_power_of_two) && !std::ranges::all_of(numbers, is_power_of_two))
    aspects_.push_back(power);
}

double Similarity::between(std::size_t one, std::size_t other) const {
  double distance = 0;
  for (std::size_t index = 0; index < aspects_.size(); ++index)
    distance += weights_[index] * aspects_[index].distance(space_.points[one], space_.points[other]);
  return std::exp(-distance);
}

double Similarity::noise() const { return kLeastNoise + weights_[std::ssize(aspects_)]; }

// Of the log posterior, by the logarithms of the weights.
Eigen::VectorXd Similarity::gradient(std::span<const std::size_t> points,
                                     const Eigen::VectorXd& scores) const {
  const Eigen::Index count = scores.size();
  Eigen::MatrixXd covariance(count, count);
  for (Eigen::Index column = 0; column < count; ++column) {
    for (Eigen::Index row = column; row < count; ++row)
      covariance(row, column) = between(points[row], points[column]) + (row == column ? noise() : 0);
  }
  const Eigen::MatrixXd inverse = covariance.llt().solve(Eigen::MatrixXd::Identity(count, count));
  const Eigen::VectorXd solved = inverse * scores;
  // The scores' own variance is the most likely one.
  const double variance = std::max(scores.dot(solved) / static_cast<double>(count), 1e-12);

  Eigen::VectorXd slope = (usual_ - log_weights_) / kPriorVariance;
  const Eigen::Index last = std::ssize(aspects_);
  slope[last] += weights_[last] / 2 * (solved.squaredNorm() / variance - inverse.trace());
  for (Eigen::Index column = 0; column < count; ++column) {
    for (Eigen::Index row = column + 1; row < count; ++row) {
      const double pull =
          (solved[row] * solved[column] / variance - inverse(row, column)) * covariance(row, column);
      for (Eigen::Index index = 0; index < last; ++index)
        slope[index] -= pull * weights_[index] *
                        aspects_[index].distance(space_.points[points[row]], space_.points[points[column]]);
    }
  }
  return slope;
}

void Similarity::learn(std::span<const std::size_t> points, const Eigen::VectorXd& scores) {
  // Only the gradient's sign is used, and a step halves when it turns: no scale has to be known.
  Eigen::ArrayXd steps = Eigen::ArrayXd::Constant(usual_.size(), kFirstStep);
  Eigen::ArrayXd last = Eigen::ArrayXd::Zero(usual_.size());
  for (int round = 0; round < kLearningSteps; ++round) {
    const Eigen::ArrayXd direction = gradient(points, scores).array().sign();
    steps = (direction * last < 0).select(steps / 2, steps);
    log_weights_.array() += steps * direction;
    weights_ = log_weights_.array().exp();
    last = direction;
  }
}

}  // namespace fuselab
