#pragma once

#include <functional>

#include "harness/spec/ids.h"

namespace fuselab {

// For each of a kernel's parameters, the values that it may take.
using ValueLists = std::vector<std::vector<double>>;

// Throws InputError for a pattern that is none.
using IdFilter = std::function<bool(const std::string& id)>;
IdFilter id_filter(const std::string& filter);

// The lists without values that the filter's plain text rules out, as "tile=4," does for all other tiles. So
// a filter finds its variants among more than could be matched one by one.
ValueLists values_for_filter(const std::string& filter, const std::string& case_id, const Manifest& kernel,
                             const ValueLists& lists);

}  // namespace fuselab
