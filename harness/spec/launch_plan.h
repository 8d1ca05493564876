#pragma once

#include "harness/spec/binding.h"

namespace fuselab {

// The variant cannot be launched on this case, and is skipped there.
class NotLaunchable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Buffers, arguments and sizes; the program is left to fill in. Throws ManifestError or NotLaunchable.
Launch plan_launch(Binding binding);

}  // namespace fuselab
