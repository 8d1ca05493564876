#pragma once

#include "harness/cli/commands.h"
#include "harness/tune/tuner.h"

namespace fuselab {

// A budget starts now. With no limit at all, a search that is not exhaustive gets 200 evaluations a case.
inline TuneOptions tune_options(const RunArguments& arguments) {
  constexpr std::size_t kUsualEvaluations = 200;
  const Names strategies{"bayesian", "exhaustive", "random"};
  const auto found = std::ranges::find(strategies, to_lower(arguments.strategy));
  if (found == strategies.end())
    throw InputError("--strategy: " + unknown_name("strategy", arguments.strategy, strategies));
  TuneOptions options;
  options.strategy = static_cast<Strategy>(found - strategies.begin());
  if (arguments.budget_seconds > 0) options.end = seconds_from_now(arguments.budget_seconds);
  if (!options.end && options.strategy != Strategy::exhaustive) options.max_evals = kUsualEvaluations;
  if (arguments.max_evals > 0) options.max_evals = arguments.max_evals;
  return options;
}

}  // namespace fuselab
