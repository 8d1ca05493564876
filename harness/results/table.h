#pragma once

#include "harness/config/json_node.h"

namespace fuselab {

struct TuningTable {
  std::string text;
  std::size_t entries = 0;
  // The files of runs that were cut short, whose cases may lack their best variant.
  Names incomplete;
};

// The best variant that passed for each case on each device. Where files hold the same variant on the
// same device and driver, the latest run counts. Throws InputError for a file that is not results.
TuningTable build_table(const std::vector<Path>& results_files);

}  // namespace fuselab
