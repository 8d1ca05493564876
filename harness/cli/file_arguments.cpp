#include "harness/cli/commands.h"
#include "harness/support/errors.h"
#include "harness/support/files.h"

namespace fuselab {

void require_other_file(const std::string& output, const Names& inputs) {
  for (const std::string& input : inputs) {
    std::error_code ignored;
    const bool same = output == input || std::filesystem::equivalent(output, input, ignored);
    if (same && !output.empty() && !std::filesystem::is_other(output, ignored))
      throw InputError(output + ": this command also uses that file, and would write over it; name another");
  }
}

std::string chosen_format(const FileArguments& arguments, const Names& formats,
                          const std::map<std::string, std::string>& by_ending) {
  if (arguments.format.empty()) {
    const auto found = by_ending.find(to_lower(Path(arguments.output).extension().string()));
    return found != by_ending.end() ? found->second : formats.front();
  }
  if (!contains(formats, to_lower(arguments.format)))
    throw InputError("--format: " + unknown_name("format", arguments.format, formats));
  return to_lower(arguments.format);
}

}  // namespace fuselab
