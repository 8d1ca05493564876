#include <fmt/format.h>

#include "harness/cli/session.h"
#include "harness/cli/summary.h"
#include "harness/results/shard.h"

namespace fuselab {

Exit merge_command(const FileArguments& arguments) {
  require_other_file(arguments.output, arguments.inputs);
  std::vector<RunRecord> shards;
  shards.reserve(arguments.inputs.size());
  for (const std::string& file : arguments.inputs) shards.push_back(load_run(file));
  RunRecord run = merge_shards(std::move(shards));
  run.file = arguments.output;
  write_file(run.file, run_text(run));
  print_summary(run, {});
  print_line(fmt::format("{}: {}", run.complete ? "Results" : "Incomplete results", arguments.output));
  return conclude(run);
}

}  // namespace fuselab
