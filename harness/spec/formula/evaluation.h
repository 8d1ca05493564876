#pragma once

#include "harness/spec/formula/definition.h"

namespace fuselab {

// Runs the formula and its forms. An element has no finite bound if some step to it is undefined, or comes
// within a factor of `headroom` of overflowing. Throws InputError for a fault of the operator's file.
std::vector<Expected> evaluate_formula(const Definition& definition, const Case& c, const Inputs& inputs,
                                       const Arithmetic& arithmetic, double headroom = 1);

}  // namespace fuselab
