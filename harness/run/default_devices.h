#pragma once

#include "harness/device/device.h"
#include "harness/spec/manifest.h"

namespace fuselab {

// The ids, with a plain "neon" replaced by the CPUs that these kernels need: one that has their features, and
// one for each instruction set that a user's kernel names. Unless it `may_add`, that is a single CPU.
Names with_cpus_for(const std::set<const Manifest*>& kernels, Names ids, bool may_add,
                    const WorkerSettings& settings);

}  // namespace fuselab
