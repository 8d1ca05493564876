#include <fmt/format.h>

#include "harness/cli/commands.h"
#include "harness/cli/console.h"
#include "harness/tune/header.h"
#include "harness/tune/table_builder.h"

namespace fuselab {

Exit table_command(const FileArguments& arguments) {
  const Names& inputs = arguments.inputs;
  const std::string& output = arguments.output;
  const std::string form = chosen_format(arguments, {"json", "csv", "header"},
                                         {{".csv", "csv"}, {".h", "header"}, {".hpp", "header"}});
  TableBuilder builder;
  for (const std::string& file : inputs) {
    const JsonNode root = JsonNode::load(file, kAnySize);
    // A table may be brought up to date in place, but not turned into something that cannot be read again.
    if (!has_format(root, kTableFormat) || form != "json") require_other_file(output, {file});
    if (has_format(root, kTableFormat)) {
      builder.add(read_table(root));
      continue;
    }
    RunRecord run = read_run(root);
    if (!run.complete) print_warning(file + ": the run is incomplete, so a case may lack its best variant");
    builder.add(std::move(run));
  }
  const Table table = builder.build();
  if (table.empty()) {
    throw InputError(join(inputs, ", ") +
                     ": no variant there has both passed the whole gate and been timed; `fuselab run` and "
                     "`fuselab tune` do that");
  }
  for (const TableEntry& entry : table) {
    if (entry.staleness().empty()) continue;
    print_warning(
        fmt::format("stale entry for {} on {}: {}{}", entry.case_id, entry.device, entry.staleness(),
                    form == "header" && !entry.stale_source.empty() ? "; the header leaves it out" : ""));
  }
  write_file(output, form == "json"  ? table_json(table)
                     : form == "csv" ? table_csv(table)
                                     : table_header(table));
  if (const auto counts = std::ranges::count(table, true, &TableEntry::emulated); counts > 0)
    print_line(
        fmt::format("From instruction counts, and so only for emulated devices: {} of the entries", counts));
  print_line(fmt::format("{} {}: {}", table.size(), table.size() == 1 ? "entry" : "entries", output));
  return Exit::passed;
}

}  // namespace fuselab
