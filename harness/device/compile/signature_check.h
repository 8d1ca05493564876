#pragma once

#include "harness/spec/manifest.h"

namespace fuselab {

// Why a call's arguments cannot be passed to a function with this signature; nothing if they can.
std::optional<std::string> signature_mismatch(const Manifest& kernel, const Call& call,
                                              std::string_view letters);

}  // namespace fuselab
