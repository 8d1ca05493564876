#pragma once

#include "harness/spec/manifest.h"

namespace fuselab {

// The keys that describe one call on this back end.
Names call_keys(Backend backend);

// Reads `prepare`, and `steps` or the one call that stands for them. The manifest's operator, back end and
// buffers are set.
void read_calls(const JsonNode& root, Manifest& manifest, const Scope& scope);

}  // namespace fuselab
