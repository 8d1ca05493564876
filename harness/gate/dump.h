#pragma once

#include "harness/gate/block_coverage.h"
#include "harness/gate/test_vector.h"

namespace fuselab {

// Writes a test vector's inputs and its expected and actual outputs as .npy files, with the case as
// case.json, in a folder under `root` that only this result has.
void dump_test_vector(const Path& root, const std::string& device, const std::string& id,
                      const TestVector& test, const std::vector<Tensor>& actual);

// Writes lines.info into that folder, as a tracefile of LCOV.
void dump_lines(const Path& root, const std::string& device, const std::string& id, const LineMarks& lines);

}  // namespace fuselab
