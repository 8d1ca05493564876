#pragma once

#include "harness/spec/case_fields.h"

namespace fuselab {

// How many cases one entry of a config's "cases" stands for, without making them.
double count_cases(const JsonNode& entry);

// Every point of the entry's product, validated. The key "parameters" is left to the caller.
std::vector<Case> read_cases(const JsonNode& entry);

}  // namespace fuselab
