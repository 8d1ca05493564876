#pragma once

#include "harness/spec/binding.h"

namespace fuselab {

// Name to replacement text. Together with the kernel, these decide a build.
using Macros = std::map<std::string, std::string>;

Macros macros_for(const Binding& binding);

// True if shapes, structural fields or quantization can change the kernel's macros.
bool macros_vary_with_probes(const Manifest& kernel);

// A C literal that reads back as exactly this float, in any locale.
std::string float_literal(float value);

}  // namespace fuselab
