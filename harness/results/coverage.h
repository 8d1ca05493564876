#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

enum class Exit : std::uint8_t { passed = 0, failed = 1, bad_input = 2, unchecked = 3, interrupted = 130 };

// Two kernels of one operator and back end cannot share a name.
std::string coverage_key(const Manifest& kernel);

// A line for each requirement that the run has not met, for each kernel with a variant that the gate could
// not judge, and for `tune` each case without a winner.
Names coverage_gaps(const RunRecord& run, const std::vector<CoverageRequirement>& requirements);

// For `tune`, only the failures of a case without a winner fail the run.
Exit exit_of(const RunRecord& run);

}  // namespace fuselab
