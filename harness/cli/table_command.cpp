#include <fmt/format.h>

#include "harness/cli/commands.h"
#include "harness/cli/console.h"
#include "harness/results/table.h"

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

Exit table_command(const Names& results, const std::string& output) {
  require_other_file(output, results);
  const TuningTable table = build_table({results.begin(), results.end()});
  for (const std::string& file : table.incomplete)
    print_warning(file + ": the run is incomplete, so a case may lack its best variant");
  if (table.entries == 0)
    throw InputError(join(results, ", ") +
                     ": no variant there has both passed and been timed; `fuselab run` times them");
  write_file(output, table.text);
  print_line(fmt::format("{} {}: {}", table.entries, table.entries == 1 ? "entry" : "entries", output));
  return Exit::passed;
}

}  // namespace fuselab
