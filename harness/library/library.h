#pragma once

#include "harness/gate/progress.h"
#include "harness/tune/table.h"

namespace fuselab {

struct LibraryOptions {
  Path folder;
  // Of every name in the library.
  std::string prefix;
  // Of each output, for the generated tests.
  std::int64_t test_values = 0;
};

// Throws InputError for options that write_library would refuse.
void validate(const LibraryOptions& options);

// Writes a CMake project that runs the table's variants, and gives the number of its entries. One whose
// source is not here as it was measured is left out, with a warning.
std::size_t write_library(Table table, const LibraryOptions& options, Progress& progress);

}  // namespace fuselab
