#pragma once

#include "harness/device/far_shell.h"

namespace fuselab {

// The Android device with this serial number. For an empty one, it is that of ANDROID_SERIAL, or the only one
// attached. Throws InputError if there are several to choose from, and DeviceError if it is not ready.
FarEnd adb_far_end(std::string serial);

}  // namespace fuselab
