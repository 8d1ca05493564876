#pragma once

#include "harness/gate/device_runner.h"
#include "harness/tune/lookup.h"
#include "harness/tune/search.h"

namespace fuselab {

struct TuneOptions {
  Strategy strategy = Strategy::bayesian;
  // For each case.
  std::size_t max_evals = std::numeric_limits<std::size_t>::max();
  // When the whole run should end.
  std::optional<Clock::time_point> end;
  // In a model: how many nodes have each case, by its id. The time and the evaluations then go by each case's
  // share of the model's cost, and `max_evals` is for the costliest.
  std::map<std::string, double> occurrences;
};

// Finds a winner for each of the plan's cases on the device. `later_cases` on other devices are owed
// their part of the time. The search starts from the table's choices too.
void tune_on_device(const Plan& plan, DeviceRunner& runner, const TuneOptions& options,
                    const TableLookup& table, std::size_t later_cases);

}  // namespace fuselab
