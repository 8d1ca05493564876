#pragma once

#include "harness/gate/test_vector.h"

namespace fuselab {

using List = std::vector<double>;

// The one case that this entry of a config stands for.
Case parse_case(const std::string& json);

// The reference's outputs for these inputs, given in the operator's order; an absent one is empty.
std::vector<Expected> evaluate(const Case& c, const std::vector<List>& inputs, Precision precision = {});

// The values that stand for the first output.
List results(const std::string& json, const std::vector<List>& inputs);

// A manifest of the operator with an empty OpenCL source and these further members.
Manifest parse_manifest(const std::string& op, const std::string& members);

// The message of the InputError that `action` throws; empty if it throws none.
std::string complaint(const std::function<void()>& action);

}  // namespace fuselab
