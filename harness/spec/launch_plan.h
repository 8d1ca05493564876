#pragma once

#include "harness/spec/binding.h"

namespace fuselab {

inline constexpr double kLargestWhole = 0x1p53;
inline constexpr double kLargestAclStep = 0x1p20;
inline constexpr double kMostThreads = 256;

// The values that an integer argument of this kind can take.
Range integer_limits(ArgumentKind kind);

// The variant cannot be launched on this case, and is skipped there.
class NotLaunchable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Buffers, arguments and sizes; the program is left to fill in. Throws ManifestError or NotLaunchable.
Launch plan_launch(Binding binding);

}  // namespace fuselab
