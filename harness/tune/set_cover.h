#pragma once

#include <set>

#include "harness/support/text.h"

namespace fuselab {

// The fewest names such that each list has one of them. No list is empty. Where the search grows too long, it
// gives the fewest that it has found.
std::set<std::string> fewest_that_cover(const std::vector<Names>& lists);

}  // namespace fuselab
