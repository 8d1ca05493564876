#pragma once

#include <memory>

#include "harness/spec/json_node.h"
#include "reference/common/operator.h"

namespace fuselab {

// The operator that a file defines. Throws InputError for a bad one.
std::unique_ptr<const Operator> make_formula_operator(const JsonNode& file);

// Evaluates a few small cases, so that an index out of range shows before any kernel is built.
void try_small_cases(const Operator& op);

// The memory that evaluating a formula takes; 0 for an operator that is written in C++.
double formula_bytes(const Case& c);

struct Definition;
// Null for an operator that is written in C++.
const Definition* definition_of(const Operator& op);

}  // namespace fuselab
