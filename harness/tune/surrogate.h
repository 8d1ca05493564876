#pragma once

#include "harness/tune/candidates.h"
#include "harness/tune/similarity.h"

namespace fuselab {

// A Gaussian process over a space: it predicts each configuration's speed from those measured so far.
class Surrogate {
 public:
  explicit Surrogate(const Space& space) : similarity_(space), candidates_(space) {}

  // The open configuration with the greatest expected improvement, if it knows of any. One that is taken but
  // not yet measured is believed to perform as predicted, so that a batch does not crowd around one guess.
  std::optional<Space::Point> most_promising(const History& history, Random& random);
  // The position of the one that is least like those taken, for the time before there is anything to learn
  // from.
  std::size_t most_novel(const Space::Points& points, const History& history) const;

 private:
  Similarity::Features features_of(const History& history, std::span<const std::size_t> positions) const;
  void refit(const History& history, Random& random);
  void condition_on(const History& history, std::size_t position);

  Similarity similarity_;
  CandidatePool candidates_;
  // The configurations that it predicts, and how far each is believed to be worth trying at all.
  Space::Points pool_;
  Similarity::Features pool_features_;
  std::vector<double> belief_;
  // The positions in the history that it is conditioned on, and how far they reach.
  std::vector<std::size_t> known_;
  std::size_t seen_ = 0;
  std::size_t learn_at_ = 0;
  std::optional<std::size_t> best_at_refit_;
  // The Cholesky factor L of the known points' covariance, and the pool's covariance with them over L.
  Eigen::MatrixXf factor_;
  Eigen::MatrixXf projected_;
  Eigen::ArrayXf variance_;
};

}  // namespace fuselab
