#pragma once

#include <optional>

#include "harness/support/files.h"

namespace fuselab {

// Small texts in a folder of the cache, which runs may share. An entry counts as absent if it is damaged, or
// could not be written.
class CacheEntries {
 public:
  explicit CacheEntries(Path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& text) const;
  void remove(const std::string& key) const;

 private:
  Path folder_;
};

// Nothing if it cannot be read. The cache's limit goes by when a file was last read in this way.
std::optional<std::string> read_cached(const Path& file);
void write_cached(const Path& file, std::string_view content);

}  // namespace fuselab
