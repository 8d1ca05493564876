#pragma once

#include <Eigen/Core>
#include <span>

#include "harness/tune/space.h"

namespace fuselab {

// How alike two configurations are expected to perform: the covariance of a Gaussian process. It
// learns, for each parameter, how much it matters that values differ at all, that they lie far
// apart, and that only one is a power of two.
class Similarity {
 public:
  explicit Similarity(const Space& space);

  // Moves the weights towards those under which these standardised scores are most probable.
  void learn(std::span<const std::size_t> points, const Eigen::VectorXd& scores);

  double between(std::size_t one, std::size_t other) const;
  // The share of a score's variance that no parameter explains.
  double noise() const;

 private:
  // One way in which a parameter's values can differ.
  struct Aspect {
    std::size_t parameter = 0;
    // For each level.
    std::vector<double> position;
    // Any difference counts as 1.
    bool is_nominal = false;
    double usual_weight = 0;

    double distance(const Space::Point& one, const Space::Point& other) const;
  };

  void add_aspects(std::size_t parameter);
  Eigen::VectorXd gradient(std::span<const std::size_t> points, const Eigen::VectorXd& scores) const;

  const Space& space_;
  std::vector<Aspect> aspects_;
  // Logarithms: one for each aspect, then the noise.
  Eigen::VectorXd usual_;
  Eigen::VectorXd log_weights_;
  Eigen::VectorXd weights_;
};

}  // namespace fuselab
