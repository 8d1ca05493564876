#pragma once

#include "harness/spec/manifest.h"

namespace fuselab {

// Reads a list of arguments. The manifest's operator, back end and buffers are set.
std::vector<ArgumentSpec> read_arguments(const JsonNode& list, const Manifest& manifest, const Scope& scope);

}  // namespace fuselab
