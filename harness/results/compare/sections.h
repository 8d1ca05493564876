#pragma once

#include "harness/results/compare/comparison.h"

namespace fuselab {

// What the terminal and the comment both say of a comparison.

// A titled table, whose first row is the heading.
struct Section {
  std::string title;
  std::vector<Names> rows;
  // It bears on the exit code.
  bool is_decisive = false;
};

// Without the failures. Each has at most `most` rows, and an inconclusive or same result only with `all`.
std::vector<Section> comparison_sections(const RunComparison& comparison, std::size_t most, bool all);

// "Regression", "No regression" or "No verdict".
std::string_view verdict_text(const RunComparison& comparison);
// Such as "2 slower" and "40 same".
Names speed_counts(const RunComparison& comparison);
// Of vanished cases, and of those that were not compared.
Names case_counts(const RunComparison& comparison);
// Of the failing results that were, or were not, failing before.
std::int64_t failing_count(const RunComparison& comparison, bool is_old);

// "+12%" for a ratio of 1.12.
std::string change_text(double ratio);
inline std::string short_commit(const std::string& commit) { return commit.substr(0, 10); }

}  // namespace fuselab
