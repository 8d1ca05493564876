#include "harness/spec/build_reader.h"

#include <nlohmann/json.hpp>
#include <sstream>

namespace fuselab {

void read_build(const JsonNode& root, Manifest& manifest) {
  namespace fs = std::filesystem;
  for (const JsonNode& folder : root.elements_of("includes")) {
    if (std::error_code ignored; !fs::is_directory(folder.path(), ignored))
      folder.fail(folder.path().string() + " is not a folder");
    manifest.include_folders.push_back(fs::absolute(folder.path()));
  }
  Names words;
  for (const JsonNode& option : root.elements_of("options")) {
    std::istringstream stream(option.text());
    for (std::string word; stream >> word;) words.push_back(word);
  }
  for (std::size_t index = 0; index < words.size(); ++index) {
    // Folders named this way must be searched here too, or an edit in them would not change the cache key.
    if (!words[index].starts_with("-I")) {
      manifest.options.push_back(words[index]);
    } else if (words[index].size() > 2 || ++index < words.size()) {
      manifest.include_folders.push_back(fs::absolute(
          root.file().parent_path() / words[index].substr(words[index].starts_with("-I") ? 2 : 0)));
    }
  }
  manifest.include_folders.push_back(builtin_kernels_folder() / "common");
  const JsonNode source = root.at("source");
  const Path file = source.path();
  try {
    manifest.source = load_source(file, manifest.include_folders);
  } catch (const InputError& error) {
    source.fail(error.what());
  }
  const auto reads_files = [](const std::string& option) {
    return option.starts_with("-i") || option.starts_with("@") || option.starts_with("-l") ||
           !option.starts_with("-");
  };
  if (std::ranges::any_of(manifest.options, reads_files)) manifest.source.self_contained = false;
  manifest.hash = hash_text(root.json().dump() + manifest.source.hash);
}

}  // namespace fuselab
