#include "harness/compile/program_cache.h"

#include <fmt/format.h>
#include <unistd.h>

namespace fuselab {

namespace fs = std::filesystem;

std::shared_ptr<const Binary> ProgramCache::find_binary(const std::string& hash) {
  const std::scoped_lock lock(mutex_);
  if (std::shared_ptr<const Binary> loaded = binaries_[hash].lock()) return loaded;
  const std::string content = read_file(folder_ / "programs" / hash);
  if (hash_text(content) != hash) return nullptr;
  auto binary = std::make_shared<const Binary>(Binary{hash, as_bytes(content)});
  binaries_[hash] = binary;
  return binary;
}

// An entry's lines: a hash of the rest, the binary's hash, the suffix, and the signatures.
std::optional<Program> ProgramCache::find(const std::string& key) {
  try {
    const std::string entry = read_file(folder_ / "variants" / key);
    const Names lines = split_lines(entry);
    if (lines.size() < 4 || lines[0] != hash_text(entry.substr(lines[0].size() + 1))) return std::nullopt;
    Program program{find_binary(lines[1]), lines[2], {lines.begin() + 3, lines.end()}, {}};
    return program.binary ? std::optional(program) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void ProgramCache::store(const std::string& key, const Program& program) const {
  const std::string entry =
      fmt::format("{}\n{}\n{}\n", program.binary->hash, program.suffix, join(program.signatures, "\n"));
  write_file(folder_ / "variants" / key, hash_text(entry) + "\n" + entry, false);
}

void ProgramCache::store(const Binary& binary) const {
  write_file(folder_ / "programs" / binary.hash, as_text(binary.bytes), false);
}

Path prepare_cache_folder(const std::string& named) {
  const auto variable = [](const char* name) {
    return Path(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  const Path base =
      variable("XDG_CACHE_HOME").is_absolute() ? variable("XDG_CACHE_HOME") : variable("HOME") / ".cache";
  Path folder = fs::absolute(named.empty() ? base / "fuselab" : Path(named));
  std::error_code error;
  // What lies here is run as code, so nobody else may write to it.
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error)
    throw InputError(fmt::format("{}: cannot keep the cache there: {}; name another folder with --cache-dir",
                                 folder.string(), error.message()));
  return folder;
}

}  // namespace fuselab
