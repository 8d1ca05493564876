#include "harness/results/compare/slopes.h"

namespace fuselab {
namespace {

// A kernel that waits for memory still does more between its accesses than the yardstick. These were fitted
// to such a kernel.
constexpr OfYardsticks kSlopesOfStreams{0.5, 0.8};
// A launch of this length is half over before all of a CPU's threads have joined in.
constexpr double kWakingNanoseconds = 40'000;
// How wrong a slope may be: always, more for a kernel halfway between the yardsticks, and for waking.
constexpr double kLeastDoubt = 0.12;
constexpr double kDoubtOfMixing = 0.15;
constexpr double kDoubtOfWaking = 0.4;

}  // namespace

// The nearer a kernel comes to the copy rate, the more of its time it waits for memory. Samples cannot
// teach this: within one run, a machine seldom moves by more than a yardstick's own jitter.
Slopes slopes_of(double nanoseconds, double share_of_copy_rate) {
  const double of_memory = std::clamp(share_of_copy_rate, 0.0, 1.0);
  const double waking = share_of_waking(nanoseconds);
  return {{(1 - waking) * std::lerp(1.0, kSlopesOfStreams[0], of_memory),
           (1 - waking) * kSlopesOfStreams[1] * of_memory},
          std::lerp(kLeastDoubt + kDoubtOfMixing * 4 * of_memory * (1 - of_memory), kDoubtOfWaking, waking)};
}

double share_of_waking(double nanoseconds) { return 1 / (1 + std::pow(nanoseconds / kWakingNanoseconds, 3)); }

}  // namespace fuselab
