#pragma once

#include "harness/gate/gate.h"

namespace fuselab {

// Runs the task's small probes under Oclgrind, on a lane of its pool, and turns findings into faults.
void run_sanitizer(WorkerPool& sanitizer, std::size_t lane, const ProbeTask& task);

}  // namespace fuselab
