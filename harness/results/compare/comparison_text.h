#pragma once

#include "harness/results/compare/comparison.h"

namespace fuselab {

// A titled table, whose first row is the heading.
struct Section {
  std::string title;
  std::vector<Names> rows;
};

// What is worth reading, the worst first. Long lists are cut, unless `all` is set.
std::vector<Section> comparison_sections(const RunComparison& comparison, bool all);
// The verdict and the totals, and the drifts.
Names comparison_summary(const RunComparison& comparison);

std::string comparison_markdown(const RunComparison& comparison, bool all);
std::string comparison_json(const RunComparison& comparison);

}  // namespace fuselab
