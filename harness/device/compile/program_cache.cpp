#include "harness/device/compile/program_cache.h"

#include <fmt/format.h>
#include <sys/stat.h>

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

std::string ProgramCache::stamp_of(const Names& files) {
  const std::scoped_lock lock(mutex_);
  const auto [stamp, is_new] = stamps_.try_emplace(files);
  for (const std::string& file : is_new ? files : Names{}) {
    struct stat status{};
    stat(file.c_str(), &status);
    stamp->second = hash_text(fmt::format("{} {} {} {}", stamp->second, status.st_size, status.st_mtim.tv_sec,
                                          status.st_mtim.tv_nsec));
  }
  return stamp->second;
}

// An entry's lines: a hash of the rest, the binary's hash, the suffix, the signatures with a ';' after each,
// the stamp of the system files, and their paths.
std::optional<Program> ProgramCache::find(const std::string& key) {
  try {
    const std::string entry = read_file(folder_ / "variants" / key);
    const Names lines = split_lines(entry);
    if (lines.size() < 5 || lines[0] != hash_text(entry.substr(lines[0].size() + 1)) ||
        lines[4] != stamp_of({lines.begin() + 5, lines.end()}))
      return std::nullopt;
    Program program{find_binary(lines[1]), lines[2], split(lines[3], ';'), {}};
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

void ProgramCache::write(const Path& name, std::string_view content) const {
  try {
    write_file(folder_ / name, content, false);
  } catch (const InputError&) {
    // The next run builds it again.
    return;
  }
}

void ProgramCache::store(const std::string& key, const Program& program, const Names& system_files) {
  std::string entry = fmt::format("{}\n{}\n{};\n{}\n", program.binary->hash, program.suffix,
                                  join(program.signatures, ";"), stamp_of(system_files));
  for (const std::string& file : system_files) entry += file + "\n";
  write(Path("variants") / key, hash_text(entry) + "\n" + entry);
}

void ProgramCache::store(const Binary& binary) const {
  write(Path("programs") / binary.hash, as_text(binary.bytes));
}

}  // namespace fuselab
