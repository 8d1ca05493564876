#pragma once

#include "harness/device/protocol/messages.h"

namespace fuselab::worker {

// Times two fixed pieces of work on several processors at once. On a shared machine their times follow
// what the neighbours do to the cores and to the memory, and a comparison of two runs can allow for it.
// Stored results depend on the work staying the same.
void measure_yardsticks(protocol::Cost& cost);

}  // namespace fuselab::worker
