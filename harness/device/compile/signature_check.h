#pragma once

#include "harness/spec/ids.h"

namespace fuselab {

// Why a call's arguments cannot be passed to a function with this signature; nothing if they can.
// A CPU kernel's integers are also extended to the width of its parameters.
std::optional<std::string> fit_to_signature(const Variant& variant, Call& call, std::string_view letters);

}  // namespace fuselab
