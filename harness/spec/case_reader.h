#pragma once

#include "harness/spec/case_fields.h"
#include "harness/spec/operators.h"

namespace fuselab {

// The keys that a case of any operator may have.
const Names& common_case_keys();

// How many cases one entry of a config's "cases" stands for, without making them.
double count_cases(const JsonNode& entry, const Operators& own = {});

// Every point of the entry's product, validated. The key "parameters" is left to the caller.
std::vector<Case> read_cases(const JsonNode& entry, const Operators& own = {});

}  // namespace fuselab
