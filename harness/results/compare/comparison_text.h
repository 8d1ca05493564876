#pragma once

#include "harness/results/compare/comparison.h"

namespace fuselab {

// What is worth reading, the worst first. Long lists are cut, unless `all` is set.
std::string comparison_text(const RunComparison& comparison, bool all);
// A comment for a pull request.
std::string comparison_markdown(const RunComparison& comparison, bool all);
std::string comparison_json(const RunComparison& comparison);

}  // namespace fuselab
