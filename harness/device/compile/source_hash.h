#pragma once

#include "harness/spec/macros.h"

namespace fuselab {

// The kernel's source, with the further files that the compiler reads for these macros.
const Source& source_of_build(const Manifest& kernel, const Macros& macros, const std::string& cxx);

// The hash of everything that the variant's build for this case is made from, but for the compiler's own
// files. It needs no device, and any thread may ask. `cxx` is the compiler for NEON; empty for the default.
// Throws DeviceError if a compiler must be asked and cannot be, and InputError for a file that it cannot
// read.
std::string source_hash(const Variant& variant, const Case& c, const std::string& cxx);

}  // namespace fuselab
