#pragma once

#include <map>
#include <mutex>

#include "harness/device/compile/toolchain.h"

namespace fuselab {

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

  bool alone() const { return suffix.empty(); }
};

// Programs on disk. Runs may share the folder. An entry counts as absent if it is damaged, could not be
// written, or was built from system files that have changed.
class ProgramCache {
 public:
  explicit ProgramCache(Path folder) : folder_(std::move(folder)) {}

  std::optional<Program> find(const std::string& key);
  void store(const std::string& key, const Program& program, const Names& system_files);
  void store(const Binary& binary) const;

 private:
  std::shared_ptr<const Binary> find_binary(const std::string& hash);
  std::string stamp_of(const Names& files);
  void write(const Path& name, std::string_view content) const;

  Path folder_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Binary>> binaries_;
  std::map<Names, std::string> stamps_;
};

}  // namespace fuselab
