#include "harness/cli/commands.h"
#include "harness/cli/console.h"
#include "harness/spec/manifest.h"
#include "reference/registry.h"

namespace fuselab {

Exit init_command(const std::string& op, const std::string& backend, const std::string& folder) {
  namespace fs = std::filesystem;
  Names operators;
  for (const Operator* known : all_operators()) operators.push_back(known->info().name);
  if (!contains(operators, to_lower(op)))
    throw InputError("--op: " + unknown_name("operator", op, operators));
  const Names backends{"opencl", "neon"};
  if (!contains(backends, to_lower(backend)))
    throw InputError("--backend: " + unknown_name("back end", backend, backends));

  std::set<Path> files;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(builtin_kernels_folder() / to_lower(op) / "starter" / to_lower(backend))) {
    const Path target = folder / entry.path().filename();
    if (std::error_code ignored; fs::exists(fs::symlink_status(target, ignored)))
      throw InputError(target.string() + ": is already there, and init writes over nothing");
    files.insert(entry.path());
  }
  for (const Path& file : files) {
    write_file(folder / file.filename(), read_file(file));
    print_line("Wrote " + (folder / file.filename()).string());
  }
  print_line("Check it with: fuselab check " + shell_quote((Path(folder) / "config.json").string()));
  return Exit::passed;
}

}  // namespace fuselab
