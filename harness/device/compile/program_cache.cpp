#include "harness/device/compile/program_cache.h"

#include <fmt/format.h>
#include <sys/stat.h>

namespace fuselab {

std::shared_ptr<const Binary> ProgramCache::find_binary(const std::string& hash) {
  const std::scoped_lock lock(mutex_);
  if (std::shared_ptr<const Binary> loaded = binaries_[hash].lock()) return loaded;
  const std::string content = read_cached(programs_ / hash).value_or("");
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

// An entry's lines: the binary's hash, the suffix, the signatures with a ';' after each, the stamp of the
// system files, and their paths.
std::optional<Program> ProgramCache::find(const std::string& key) {
  const Names lines = split_lines(entries_.find(key).value_or(""));
  if (lines.size() < 4 || lines[3] != stamp_of({lines.begin() + 4, lines.end()})) return std::nullopt;
  const Program program{find_binary(lines[0]), lines[1], split(lines[2], ';'), {}, lines[3]};
  return program.binary ? std::optional(program) : std::nullopt;
}

void ProgramCache::store(const std::string& key, Program& program, const Names& system_files) {
  program.stamp = stamp_of(system_files);
  std::string entry = fmt::format("{}\n{}\n{};\n{}\n", program.binary->hash, program.suffix,
                                  join(program.signatures, ";"), program.stamp);
  for (const std::string& file : system_files) entry += file + "\n";
  entries_.store(key, entry);
}

void ProgramCache::store(const Binary& binary) const {
  write_cached(programs_ / binary.hash, as_text(binary.bytes));
}

}  // namespace fuselab
