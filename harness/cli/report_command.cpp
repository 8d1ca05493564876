#include <fmt/format.h>

#include <mutex>
#include <set>

#include "harness/cli/commands.h"
#include "harness/cli/console.h"
#include "harness/results/report/digest.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

// Each file once, and whether it was found in a folder.
std::map<Path, bool> files_of(const Names& inputs) {
  std::map<Path, bool> files;
  for (const std::string& input : inputs) {
    std::error_code error;
    if (!fs::is_directory(input, error)) {
      files[Path(input).lexically_normal()] = false;
      continue;
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(input, error)) {
      const bool is_hidden = entry.path().filename().string().starts_with('.');
      if (to_lower(entry.path().extension().string()) == ".json" && !is_hidden)
        files.try_emplace(entry.path().lexically_normal(), true);
    }
    if (error) throw InputError(fmt::format("{}: cannot read it: {}", input, error.message()));
  }
  return files;
}

}  // namespace

Exit report_command(const FileArguments& arguments) {
  const std::map<Path, bool> found = files_of(arguments.inputs);
  const std::vector<std::pair<Path, bool>> files(found.begin(), found.end());
  for (const auto& [file, in_folder] : files) require_other_file(arguments.output, {file});
  Digest digest;
  std::int64_t runs = 0;
  std::mutex mutex;
  // The newest first, as far as names tell, so that the digest seldom has to replace what it keeps.
  in_parallel(files.size(), usable_processors(), [&](std::size_t turn, std::size_t /*lane*/) {
    const std::size_t position = files.size() - 1 - turn;
    const JsonNode root = JsonNode::load(files[position].first, kAnySize);
    // fuselab's other files are often kept beside the results.
    if (files[position].second &&
        (has_format(root, "fuselab-table") || has_format(root, "fuselab-comparison")))
      return;
    const RunRecord run = read_run(root);
    const std::scoped_lock lock(mutex);
    if (!run.complete) print_warning(run.file.string() + ": the run is incomplete");
    digest.add(run, position);
    ++runs;
  });
  if (runs == 0) throw InputError(join(arguments.inputs, ", ") + ": there is no results file there");
  write_file(arguments.output, report_page(digest));
  print_line(fmt::format("{}: {}", counted(runs, "run"), arguments.output));
  return Exit::passed;
}

}  // namespace fuselab
