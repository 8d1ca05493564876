#pragma once

#include "harness/device/protocol/messages.h"
#include "harness/results/run_record.h"

namespace fuselab {

// Adds a reading, taken just after kernels were timed, to the device's "clocks".
void note_clocks(const protocol::Clocks& clocks, DeviceRecord& device);

// If the governor or the frequency moved between the readings, a GPU stayed below its highest frequency, or
// the times are the host's.
std::optional<std::string> clock_warning(const DeviceRecord& device);

}  // namespace fuselab
