#pragma once

#include <functional>

#include "harness/support/statistics.h"

namespace fuselab {

// How variants are timed. They take turns, so that a slow spell of the machine touches all alike.
struct TimingPolicy {
  int turns = 1;
  // The most launches in one turn.
  std::size_t launches = 1;
  // Launches before the first turn, which do not count.
  int warm_ups = 0;
  // If it is not 0, a turn ends once the variant is clearly slower than this median, or than a better one
  // that comes up. Otherwise a turn ends after one long launch.
  std::int64_t to_beat = 0;

  // Whether a variant with this median so far gets another turn.
  bool grants(int turn, std::int64_t median) const;
  // `launch` gives nanoseconds.
  Samples sample_turn(const std::function<std::int64_t()>& launch, bool is_first) const;
};

// Decides how often to launch; its argument launches once. The samples are those of the last launches.
using Sampler = std::function<Samples(const std::function<std::int64_t()>&)>;

// Has Google Benchmark repeat and interleave the turns of `variants` variants, in a random order. `take_turn`
// gives a turn's nanoseconds, or 0 if the variant passes. Gives each variant's costs. Exceptions pass
// through.
std::vector<Samples> interleave(std::size_t variants, int turns,
                                const std::function<std::int64_t(std::size_t variant, int turn)>& take_turn);

}  // namespace fuselab
