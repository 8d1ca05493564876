#include "harness/tune/similarity.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace fuselab {
namespace {

constexpr float kUsualNominalWeight = 0.07F;
// For a parameter whose values have no order to tell them apart.
constexpr float kUsualLoneWeight = 0.25F;
constexpr float kUsualOrdinalWeight = 1;
constexpr float kUsualPowerWeight = 0.15F;
// With more parameters than this, each is expected to matter less.
constexpr float kUsualParameters = 7;
constexpr float kUsualNoise = 0.003F;
constexpr float kLeastNoise = 0.001F;
constexpr double kLeastSize = 16;
constexpr int kLearningSteps = 6;
constexpr float kFirstStep = 0.4F;

bool is_power_of_two(double value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5;
}

auto distances(const Similarity::Features& points, Eigen::Index aspect, float position) {
  return (points.col(aspect) - position).square().min(1.0F);
}

}  // namespace

Similarity::Similarity(const Space& space) {
  float parameters = 0;
  for (std::size_t parameter = 0; parameter < space.levels.size(); ++parameter) {
    if (space.levels[parameter].size() < 2) continue;
    add_aspects(parameter, space.levels[parameter]);
    ++parameters;
  }
  usual_.setConstant(std::ssize(aspects_) + 1, std::log(kUsualNoise));
  for (Eigen::Index index = 0; index < std::ssize(aspects_); ++index)
    usual_[index] = std::log(aspects_[index].usual_weight * std::min(1.0F, kUsualParameters / parameters));
  log_weights_ = usual_;
  weights_ = usual_.exp();
}

void Similarity::add_aspects(std::size_t parameter, const std::vector<double>& levels) {
  std::vector<double> numbers = levels;
  std::erase_if(numbers, [](double value) { return std::isnan(value); });
  std::ranges::sort(numbers);
  const bool is_ordered = numbers.size() > 2;
  Aspect nominal{parameter, {}, is_ordered ? kUsualNominalWeight : kUsualLoneWeight};
  while (nominal.position.size() < levels.size())
    nominal.position.push_back(static_cast<float>(nominal.position.size()));
  aspects_.push_back(nominal);
  if (!is_ordered) return;
  Aspect order{parameter, {}, kUsualOrdinalWeight};
  Aspect uneven{parameter, {}, kUsualPowerWeight};
  for (const double value : levels) {
    // Sizes act by their ratios. Other numbers have only their order.
    const auto rank = static_cast<double>(std::ranges::lower_bound(numbers, value) - numbers.begin());
    order.position.push_back(static_cast<float>(numbers.front() > 0 && value > 0
                                                    ? std::log(value / numbers.front()) /
                                                          std::log(numbers.back() / numbers.front())
                                                    : rank / static_cast<double>(numbers.size() - 1)));
    uneven.position.push_back(value > 0 && !is_power_of_two(value) ? 1 : 0);
  }
  aspects_.push_back(order);
  if (std::ranges::none_of(numbers, is_power_of_two) || std::ranges::max(uneven.position) == 0) return;
  aspects_.push_back(uneven);
  if (numbers.back() >= kLeastSize) uneven_.push_back(uneven);
}

Similarity::Features Similarity::features(const Space::Points& points) const {
  Features all(points.size(), aspects_.size());
  for (Eigen::Index row = 0; row < all.rows(); ++row) {
    for (Eigen::Index index = 0; index < all.cols(); ++index)
      all(row, index) = aspects_[index].position[points[row][aspects_[index].parameter]];
  }
  return all;
}

float Similarity::uneven_sizes(const Space::Point& point) const {
  float count = 0;
  for (const Aspect& aspect : uneven_) count += aspect.position[point[aspect.parameter]];
  return count;
}

Eigen::MatrixXf Similarity::between(const Features& some, const Features& others) const {
  Eigen::MatrixXf covariance = Eigen::MatrixXf::Zero(some.rows(), others.rows());
  for (Eigen::Index other = 0; other < others.rows(); ++other) {
    auto column = covariance.col(other).array();
    for (Eigen::Index index = 0; index < some.cols(); ++index)
      column -= weights_[index] * distances(some, index, others(other, index));
    column = column.exp() + (kVariance - 1);
  }
  return covariance;
}

float Similarity::noise() const { return kLeastNoise + weights_[std::ssize(aspects_)]; }

// Of the log posterior, by the logarithms of the weights. Each has a standard normal prior around its usual
// value.
Eigen::ArrayXf Similarity::gradient(const Features& points, const Eigen::VectorXf& scores) const {
  const Eigen::Index count = scores.size();
  const Eigen::MatrixXf identity = Eigen::MatrixXf::Identity(count, count);
  const Eigen::MatrixXf covariance = between(points, points);
  const Eigen::MatrixXf inverse = Eigen::MatrixXf(covariance + noise() * identity).llt().solve(identity);
  const Eigen::VectorXf solved = inverse * scores;
  // The scores' own variance is the most likely one.
  const float variance = std::max(scores.dot(solved) / static_cast<float>(count), 1e-6F);

  Eigen::ArrayXf slope = Eigen::ArrayXf::Zero(usual_.size());
  slope[points.cols()] = solved.squaredNorm() / variance - inverse.trace();
  for (Eigen::Index other = 0; other < count; ++other) {
    const Eigen::ArrayXf pull = (solved * (solved[other] / variance) - inverse.col(other)).array() *
                                (covariance.col(other).array() - (kVariance - 1));
    for (Eigen::Index index = 0; index < points.cols(); ++index)
      slope[index] -= (pull * distances(points, index, points(other, index))).sum();
  }
  return slope * weights_ / 2 + usual_ - log_weights_;
}

void Similarity::learn(const Features& points, const Eigen::VectorXf& scores) {
  // Only the gradient's sign is used, and a step halves when it turns: no scale has to be known.
  Eigen::ArrayXf steps = Eigen::ArrayXf::Constant(usual_.size(), kFirstStep);
  Eigen::ArrayXf last = Eigen::ArrayXf::Zero(usual_.size());
  for (int round = 0; round < kLearningSteps; ++round) {
    const Eigen::ArrayXf direction = gradient(points, scores).sign();
    if (direction.hasNaN()) return;
    steps = (direction * last < 0).select(steps / 2, steps);
    log_weights_ += steps * direction;
    weights_ = log_weights_.exp();
    last = direction;
  }
}

}  // namespace fuselab
