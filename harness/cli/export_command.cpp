#include "harness/cli/commands.h"
#include "harness/cli/console.h"
#include "harness/results/report/exports.h"
#include "harness/spec/plan.h"

namespace fuselab {

Exit export_command(const FileArguments& arguments) {
  const std::string format = chosen_format(arguments, export_formats(), {});
  require_other_file(arguments.output, arguments.inputs);
  RunRecord run = load_run(arguments.inputs.at(0));
  if (!arguments.filter.empty()) {
    const IdFilter selects = id_filter(arguments.filter);
    std::erase_if(run.results, [&](const Result& result) { return !selects(result.id); });
    if (run.results.empty()) throw InputError("--filter: it matches no result of " + run.file.string());
  }
  Names warnings;
  if (!run.complete) warnings.push_back(run.file.string() + ": the run is incomplete");
  write_file(arguments.output, export_text(run, format, warnings));
  for (const std::string& warning : warnings) print_warning(warning);
  return Exit::passed;
}

}  // namespace fuselab
