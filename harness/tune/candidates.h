#pragma once

#include <span>

#include "harness/tune/search.h"

namespace fuselab {

// Chooses the configurations that a model predicts: all of a small space, and of a large one those nearest to
// the best so far with a sample of the rest. So a step costs the same however large the space is.
class CandidatePool {
 public:
  explicit CandidatePool(const Space& space) : space_(space) {}

  bool is_whole() const;
  // Without those that are taken. `ranked` are positions in the history, the best first.
  Space::Points choose(const History& history, std::span<const std::size_t> ranked, Random& random);

 private:
  Space::Points from_listed(const Space::Points& centres, Random& random) const;

  const Space& space_;
  // Draws from anywhere. A part of them is renewed each time.
  Space::Points sample_;
};

}  // namespace fuselab
