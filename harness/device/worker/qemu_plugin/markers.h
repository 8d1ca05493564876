#pragma once

#include <cstdint>

namespace fuselab {

// System calls that no kernel has. The worker brackets a launch with them; at the second, the
// plugin writes the calling thread's count, as 64 bits, to the descriptor in the first argument.
inline constexpr std::int64_t kStartCounting = 0x7f5e0;
inline constexpr std::int64_t kStopCounting = 0x7f5e1;

}  // namespace fuselab
