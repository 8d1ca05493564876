#pragma once

#include "harness/spec/json_node.h"
#include "reference/common/operator.h"

// Finds operators: those in C++, the shipped files and the files of users. All of them live until the program
// ends.
namespace fuselab {

using Operators = std::vector<const Operator*>;

// A file is read once.
const Operator& load_operator(const Path& file);
bool is_builtin(const Operator& op);

Names builtin_operator_names();
Operators builtin_operators();
// Null if there is none of that name.
const Operator* find_builtin_operator(const std::string& name);

// The user's own hide the built-in ones.
const Operator& read_operator(const JsonNode& name, const Operators& own);

}  // namespace fuselab
