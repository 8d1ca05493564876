#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace fuselab {

using Samples = std::vector<std::int64_t>;

// Decides how often to launch; its argument launches once, and gives the nanoseconds.
using Sampler = std::function<Samples(const std::function<std::int64_t()>&)>;

// Google Benchmark runs `measure`, which gives one launch's nanoseconds, after some warm-up launches.
// Launches that take long get fewer samples. Exceptions pass through.
Samples sample_times(const std::function<std::int64_t()>& measure);

// The middle sample; of an even number, the lower one, so that it is always a measured value.
std::int64_t median(Samples samples);

}  // namespace fuselab
