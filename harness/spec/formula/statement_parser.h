#pragma once

#include "harness/spec/formula/definition.h"

namespace fuselab {

// Reads `formula` and `forms` into a definition that has its tensors. `variables` are the names of its axes,
// fields and `let`, as the file spells them.
void read_statements(const JsonNode& root, const Scope& scope, const Names& variables,
                     Definition& definition);

}  // namespace fuselab
