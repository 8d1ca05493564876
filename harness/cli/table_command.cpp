#include <fmt/format.h>

#include "harness/cli/commands.h"
#include "harness/cli/console.h"
#include "harness/table/header.h"
#include "harness/table/table_builder.h"

namespace fuselab {

void require_other_file(const std::string& output, const Names& inputs) {
  for (const std::string& input : inputs) {
    std::error_code ignored;
    const bool same = output == input || std::filesystem::equivalent(output, input, ignored);
    if (same && !output.empty() && !std::filesystem::is_other(output, ignored)) {
      throw InputError(output + ": this command also uses that file, and would write over it; name another");
    }
  }
}

Exit table_command(const Names& inputs, const std::string& output, const std::string& format) {
  const std::string ending = to_lower(Path(output).extension().string());
  const std::string form = !format.empty()                                   ? to_lower(format)
                           : ending == ".csv"                                ? "csv"
                           : contains({".h", ".hh", ".hpp", ".hxx"}, ending) ? "header"
                                                                             : "json";
  if (const Names forms{"json", "csv", "header"}; !contains(forms, form))
    throw InputError("--format: " + unknown_name("format", form, forms));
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
