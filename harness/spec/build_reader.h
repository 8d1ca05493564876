#pragma once

#include "harness/spec/manifest.h"

namespace fuselab {

// Reads the keys that say what is compiled, and how: source, sources, link, includes and options.
void read_build(const JsonNode& root, Manifest& manifest);

}  // namespace fuselab
