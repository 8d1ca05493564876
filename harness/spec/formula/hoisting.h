#pragma once

#include "harness/spec/formula/definition.h"

namespace fuselab {

// Appends the statement. A reduction in it that ignores some of the indices around it, as a row's mean
// ignores the column, first becomes a statement of its own, so that it is computed once.
void add_with_hoisted_reductions(Statement statement, Definition& definition);

}  // namespace fuselab
