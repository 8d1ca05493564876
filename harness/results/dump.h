#pragma once

#include "harness/check/trial.h"

namespace fuselab {

// Writes a trial's inputs and its expected and actual outputs as .npy files, with the case as
// case.json, in a folder under `root` that only this result has.
void dump_trial(const Path& root, const std::string& device, const std::string& id, const Trial& trial,
                const std::vector<Tensor>& actual);

}  // namespace fuselab
