// The probes' other values of an activation's constants, A and B.
#pragma once

#include "harness/gate/kernel_constants.h"

namespace fuselab {

// A few that the kernel claims, since each may cost a build.
std::vector<Activation> other_activations(const Manifest& kernel, const Case& c,
                                          const KernelConstants& constants);

// For a kernel that is right with the case's constants and wrong with `failed`: the widest of a few entries
// of `requires` under which it `passes` all its probes.
std::string true_requirement(const Manifest& kernel, const Case& c, const Activation& failed,
                             const std::function<bool(const Activation&)>& passes);

}  // namespace fuselab
