#pragma once

#include <optional>

#include "harness/support/files.h"

namespace fuselab {

// The cache's folder, while a run uses it. Runs may share it; the last one to leave brings it back under
// its limit, starting with what was used longest ago.
class CacheFolder {
 public:
  // The private folder under XDG_CACHE_HOME or ~/.cache, or the one that is named; it is made if need be.
  // A temporary folder stands in for one on a full or read-only disk.
  CacheFolder(const std::string& named, std::int64_t mebibytes);
  CacheFolder(const CacheFolder&) = delete;
  CacheFolder& operator=(const CacheFolder&) = delete;
  ~CacheFolder();

  const Path& path() const { return path_; }

 private:
  void trim() const;

  std::optional<TemporaryFolder> stand_in_;
  Path path_;
  std::uintmax_t most_bytes_;
  int lock_ = -1;
};

}  // namespace fuselab
