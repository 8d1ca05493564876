#pragma once

#include "harness/results/file_kinds.h"
#include "harness/results/run_record.h"

namespace fuselab {

// The run in another tool's format. What that format cannot hold is left out, with a line in `warnings`.
// Throws InputError if that leaves nothing.
std::string export_text(const RunRecord& run, FileKind kind, Names& warnings);

}  // namespace fuselab
