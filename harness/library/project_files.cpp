#include "harness/library/project_files.h"

#include <regex>

#include "harness/spec/source.h"

namespace fuselab {

extern const std::string_view kLibraryRuntime;

namespace {

constexpr const char* kFileList = "generated.txt";
constexpr std::string_view kFileListTitle = "Written by `fuselab table`, which replaces these files:";

std::string place_of_fixed(const std::string& name) {
  if (name == "project.cmake") return "CMakeLists.txt";
  if (name == "prefix_api.h") return "include/" + name;
  return (contains({"example.h", "example.cpp", "tests.cpp", "benchmark.cpp", "expected.h", "cache_sweep.h"},
                   name)
              ? "tests/"
              : "src/") +
         name;
}

Names listed_in(const Path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / kFileList, ignored) ? split_lines(read_file(folder / kFileList))
                                                              : Names{};
}

}  // namespace

ProjectFiles fixed_files(const std::string& prefix) {
  const auto with_prefix = [&](const std::string& text) {
    // Namespaces get it too, so that two libraries can share a program.
    static const std::regex own_namespace(R"(\bfuselab(?=::|_table)|(namespace )fuselab)");
    const std::string named = std::regex_replace(text, own_namespace, "$1prefix_detail");
    return replaced(replaced(named, "prefix_", prefix + "_"), "PREFIX_", to_upper(prefix) + "_");
  };
  const Names parts = split(kLibraryRuntime, '\f');
  ProjectFiles files;
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2) {
    static const std::regex folders(R"(#include "[a-z_/]*/)");
    const std::string flat = std::regex_replace(parts[at + 1], folders, "#include \"");
    files[with_prefix(place_of_fixed(parts[at]))] = with_prefix(flat);
  }
  return files;
}

void require_library_folder(const Path& folder) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) return;
  if (!fs::is_directory(folder, ignored))
    throw InputError(folder.string() + ": is a file, and a library needs a folder");
  if (!fs::is_empty(folder, ignored) && !contains(listed_in(folder), kFileListTitle))
    throw InputError(folder.string() +
                     ": it holds other files than a library of fuselab; name another folder");
}

void write_project(const Path& folder, const ProjectFiles& files) {
  const Names earlier = listed_in(folder);
  Names list{std::string(kFileListTitle)};
  for (const auto& [name, content] : files) list.push_back(name);
  for (const std::string& name : earlier) {
    if (files.contains(name) || Path(name).is_absolute() || name.find("..") != std::string::npos) continue;
    // A folder goes only if it is empty.
    std::error_code ignored;
    for (Path path = name; !path.empty() && std::filesystem::remove(folder / path, ignored);)
      path = path.parent_path();
  }
  write_file(folder / kFileList, join(list, "\n") + "\n", false);
  for (const auto& [name, content] : files) {
    // What has not changed need not be built again.
    std::error_code ignored;
    if (!std::filesystem::exists(folder / name, ignored) || read_file(folder / name) != content)
      write_file(folder / name, content, false);
  }
}

}  // namespace fuselab
