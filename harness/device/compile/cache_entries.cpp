#include "harness/device/compile/cache_entries.h"

#include "harness/support/errors.h"
#include "harness/support/text.h"

namespace fuselab {

std::optional<std::string> read_cached(const Path& file) {
  std::error_code error;
  std::filesystem::last_write_time(file, std::filesystem::file_time_type::clock::now(), error);
  if (error == std::errc::no_such_file_or_directory) return std::nullopt;
  try {
    return read_file(file);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void write_cached(const Path& file, std::string_view content) {
  try {
    write_file(file, content, false);
  } catch (const InputError&) {
    // The next run makes it again.
    return;
  }
}

// A file's first line is a hash of the rest.
std::optional<std::string> CacheEntries::find(const std::string& key) const {
  const std::string content = read_cached(folder_ / key).value_or("");
  std::string text = content.substr(content.find('\n') + 1);
  return content.starts_with(hash_text(text) + "\n") ? std::optional(std::move(text)) : std::nullopt;
}

void CacheEntries::store(const std::string& key, const std::string& text) const {
  write_cached(folder_ / key, hash_text(text) + "\n" + text);
}

void CacheEntries::remove(const std::string& key) const {
  std::error_code ignored;
  std::filesystem::remove(folder_ / key, ignored);
}

}  // namespace fuselab
