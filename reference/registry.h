#pragma once

#include "reference/common/operator.h"

namespace fuselab {

#define FUSELAB_OPERATOR(name) const Operator& name##_operator();
#include "reference/operators.inc"
#undef FUSELAB_OPERATOR

const std::vector<const Operator*>& all_operators();

// A case of the operator with every default filled in. It still needs a shape and any required field.
Case default_case(const Operator& op);

}  // namespace fuselab
