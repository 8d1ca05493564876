#pragma once

#include "harness/device/protocol/messages.h"
#include "harness/spec/cpu_target.h"

// What the processor that this worker runs on can do.
namespace fuselab::worker {

bool has_feature(const CpuFeature& feature);
bool has_sme();

// In bytes, with the one that the program started with first. Empty if the processor lacks the mode.
const std::vector<std::int32_t>& vector_lengths(VectorMode mode);
// For the calling thread. The lengths of the modes that the call does not use are the initial ones.
void set_vector_length(const Call& call);

// From now on, an illegal instruction ends the process with a finding that says what it was.
void explain_illegal_instructions();

}  // namespace fuselab::worker
