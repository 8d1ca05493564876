#pragma once

#include "harness/library/project_files.h"
#include "harness/spec/binding.h"

namespace fuselab {

// The inputs of the variant's case and the reference's outputs, as runtime/tests.cpp reads them. To keep them
// small, the inputs repeat, and at most `most_outputs` elements of each output are kept.
ProjectFiles test_values(const Binding& binding, std::int64_t most_outputs);

}  // namespace fuselab
