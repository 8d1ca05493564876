#pragma once

#include "harness/results/compare/comparison.h"

namespace fuselab {

// From --threshold: "5%", "5" and "0.05" all mean the same. Nothing for empty text.
std::optional<double> read_threshold(const std::string& text);

void print_comparison(const RunComparison& comparison, bool all);

}  // namespace fuselab
