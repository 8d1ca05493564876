#pragma once

#include "harness/spec/formula/definition.h"

namespace fuselab {

// Throws InputError, which names the file, the key and for an expression the column.
Definition read_definition(const JsonNode& root);

}  // namespace fuselab
