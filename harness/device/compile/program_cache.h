#pragma once

#include <map>
#include <mutex>

#include "harness/device/compile/cache_entries.h"
#include "harness/device/compile/toolchain.h"

namespace fuselab {

struct BuildSpec;

struct Binary {
  std::string hash;
  Bytes bytes;
};

// One build of a kernel, inside a binary that may hold others.
struct Program {
  // Null if it did not build.
  std::shared_ptr<const Binary> binary;
  std::string suffix;
  // In the order of the build's entries.
  Names signatures;
  BuildFailure failure;
  // Of the compiler's own files that it was built from.
  std::string stamp{};
  // What a Builder knows it by.
  const BuildSpec* spec = nullptr;

  bool alone() const { return suffix.empty(); }
};

// Programs on disk. One counts as absent if it was built from system files that have changed.
class ProgramCache {
 public:
  explicit ProgramCache(const Path& folder) : programs_(folder / "programs"), entries_(folder / "variants") {}

  std::optional<Program> find(const std::string& key);
  // Sets the program's stamp.
  void store(const std::string& key, Program& program, const Names& system_files);
  void store(const Binary& binary) const;

 private:
  std::shared_ptr<const Binary> find_binary(const std::string& hash);
  std::string stamp_of(const Names& files);

  Path programs_;
  CacheEntries entries_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Binary>> binaries_;
  std::map<Names, std::string> stamps_;
};

}  // namespace fuselab
