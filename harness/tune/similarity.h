#pragma once

#include <Eigen/Core>

#include "harness/tune/space.h"

namespace fuselab {

// How alike two configurations are expected to perform: the covariance of a Gaussian process. It
// learns, for each parameter, how much it matters that values differ at all, that they lie far
// apart, and that only one is a power of two.
class Similarity {
 public:
  // A row for each configuration.
  using Features = Eigen::ArrayXXf;

  explicit Similarity(const Space& space);

  Features features(const Space::Points& points) const;
  // Moves the weights towards those under which these standardised scores are most probable.
  void learn(const Features& points, const Eigen::VectorXf& scores);

  // A row for each of `some`, and a column for each of `others`.
  Eigen::MatrixXf between(const Features& some, const Features& others) const;
  // Of a configuration with itself: 1 for its own part, and 1 for the mean that all share.
  static constexpr float kVariance = 2;
  // The part of a score's variance that no parameter explains.
  float noise() const;

  // How many of its sizes are no power of two, though they could be. A size is a parameter that reaches 16.
  float uneven_sizes(const Space::Point& point) const;

 private:
  // One way in which a parameter's values can differ. Positions count as 1 apart at most.
  struct Aspect {
    std::size_t parameter = 0;
    // For each level.
    std::vector<float> position;
    float usual_weight = 0;
  };

  void add_aspects(std::size_t parameter, const std::vector<double>& levels);
  Eigen::ArrayXf gradient(const Features& points, const Eigen::VectorXf& scores) const;

  std::vector<Aspect> aspects_;
  std::vector<Aspect> uneven_;
  // Logarithms: one for each aspect, then the noise.
  Eigen::ArrayXf usual_;
  Eigen::ArrayXf log_weights_;
  Eigen::ArrayXf weights_;
};

}  // namespace fuselab
