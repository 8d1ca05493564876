#pragma once

#include "harness/spec/binding.h"

namespace fuselab {

inline constexpr double kLargestWhole = 0x1p53;
inline constexpr double kMostThreads = 256;

// The variant cannot be launched on this case, and is skipped there.
class NotLaunchable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Buffers, arguments and sizes; the program is left to fill in. Throws ManifestError or NotLaunchable.
Launch plan_launch(Binding binding);

std::string entry_name(const Binding& binding, const EntrySpec& entry);
// The functions that the launch calls, each once. A name that no function can have is left to plan_launch.
Names entries_for(const Binding& binding);
// Of the step that has most.
double threads_for(const Binding& binding);

}  // namespace fuselab
