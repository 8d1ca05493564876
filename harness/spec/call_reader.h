#pragma once

#include "harness/spec/manifest.h"

namespace fuselab {

// The keys that describe a launch on this back end.
Names call_keys(Backend backend);

// Reads them from a manifest or its "prepare". The manifest's operator, back end and buffers are set.
CallSpec read_call(const JsonNode& node, const Manifest& manifest, const Scope& scope);

}  // namespace fuselab
