#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "harness/support/statistics.h"

namespace fuselab {

// Decides how often to launch; its argument launches once, and gives the nanoseconds. The
// samples are those of the last launches.
using Sampler = std::function<Samples(const std::function<std::int64_t()>&)>;

// One turn of a variant among others: Google Benchmark runs `measure` once, after warm-up launches if
// this is the first turn. Exceptions pass through.
Samples sample_turn(const std::function<std::int64_t()>& measure, bool is_first);

}  // namespace fuselab
