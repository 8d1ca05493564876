#include "harness/device/compile/program_cache.h"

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
    if (!program.binary) return std::nullopt;
    // The folder's limit goes by these times.
    std::error_code ignored;
    for (const Path& used : {folder_ / "variants" / key, folder_ / "programs" / lines[1]})
      fs::last_write_time(used, fs::file_time_type::clock::now(), ignored);
    return program;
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

}  // namespace fuselab
