#pragma once

#include "harness/device/device.h"

namespace fuselab {

// Each list has its default first.
void print_devices(const std::vector<std::vector<Device>>& lists);

// The operators with their fields, the activations, the built-in kernels and the support matrix.
void print_catalogue();

}  // namespace fuselab
