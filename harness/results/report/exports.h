#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

const Names& export_formats();

// The run in another tool's format. What that format cannot hold is left out, with a line in `warnings`.
// Throws InputError if that leaves nothing.
std::string export_text(const RunRecord& run, const std::string& format, Names& warnings);

}  // namespace fuselab
