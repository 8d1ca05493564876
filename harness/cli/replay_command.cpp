#include <fmt/format.h>

#include "harness/cli/session.h"
#include "harness/cli/summary.h"
#include "harness/cli/tune_options.h"
#include "harness/tune/replay.h"

namespace fuselab {

Exit replay_command(const RunArguments& arguments) {
  require_other_file(arguments.output, {arguments.replay});
  const Clock::time_point start = Clock::now();
  const TuneOptions options = tune_options(arguments);
  RunRecord run = replay(arguments.replay, options.strategy, options.max_evals, arguments.seed);
  run.command = "tune";
  run.started = now_text();
  run.seed = arguments.seed;
  run.complete = true;
  run.configs = {arguments.replay};
  run.seconds = seconds_since(start);
  run.problems = unmet_duties(run, {{Duty::Kind::of_case, "replay", "in " + arguments.replay, ""}});
  const ResultsFile file(arguments.output.empty() ? new_results_path("replay", run.started)
                                                  : Path(arguments.output));
  file.save(run);
  for (const Result* winner : winners_of(run)) {
    print_line(fmt::format("Best of {}: {}, {}", counted(std::ssize(run.results), "evaluation"),
                           winner->variant(),
                           cost_text(static_cast<double>(winner->timing.value().median), false)));
  }
  print_line("Results: " + file.path().string());
  return conclude(run);
}

}  // namespace fuselab
