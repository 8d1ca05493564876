#pragma once

#include "harness/tune/table.h"

namespace fuselab {

// A C++ header with the entries and their lookup. Those whose source has changed are left out.
std::string table_header(Table table);

}  // namespace fuselab
