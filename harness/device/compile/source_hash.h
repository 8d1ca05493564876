#pragma once

#include "harness/spec/ids.h"

namespace fuselab {

// The hash of everything that the variant's build for this case is made from. It needs no device, and any
// thread may ask. `cxx` is the compiler for NEON; empty for the default.
std::string source_hash(const Variant& variant, const Case& c, const std::string& cxx);

}  // namespace fuselab
