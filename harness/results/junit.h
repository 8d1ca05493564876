#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

// A suite for each device and a test for each result. Known failures are skipped tests, and whatever
// kept the run from checking everything is an error, so that a CI page never shows less than the exit code.
std::string junit_text(const RunRecord& run);

}  // namespace fuselab
