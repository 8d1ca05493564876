#pragma once

#include <optional>

#include "harness/tune/search.h"
#include "harness/tune/similarity.h"

namespace fuselab {

// A Gaussian process over a space: it predicts each configuration's speed from those measured so far.
class Surrogate {
 public:
  explicit Surrogate(const Space& space) : space_(space), similarity_(space) {}

  // The open configuration with the greatest expected improvement. One that is taken but not yet
  // measured is believed to perform as predicted, so that a batch does not crowd around one guess.
  std::size_t most_promising(const History& history, Random& random);

 private:
  void refit(const History& history, Random& random);
  void choose_pool(const History& history, std::span<const std::size_t> ranked, Random& random);
  void condition_on(std::size_t point);

  const Space& space_;
  Similarity similarity_;
  // The configurations that it predicts: all of them, unless the space is large.
  std::vector<std::size_t> pool_;
  // Those that it is conditioned on, and how far into the history they reach.
  std::vector<std::size_t> known_;
  std::size_t seen_ = 0;
  std::size_t refit_at_ = 0;
  std::optional<std::size_t> best_at_refit_;
  // The Cholesky factor L of the known points' covariance, and the pool's covariance with them over L.
  Eigen::MatrixXd factor_;
  Eigen::MatrixXf projected_;
  Eigen::ArrayXf variance_;
};

}  // namespace fuselab
