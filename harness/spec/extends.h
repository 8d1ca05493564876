#pragma once

#include "harness/spec/json_node.h"

namespace fuselab {

// A manifest laid over those that it extends. Each value still knows the file that states it.
struct ExtendedManifest {
  JsonNode root;
  std::vector<Path> bases;
};

ExtendedManifest resolve_extends(const JsonNode& manifest);

}  // namespace fuselab
