#pragma once

#include <filesystem>
#include <string>

#include "reference/tensor/tensor.h"

namespace fuselab {

using Path = std::filesystem::path;

inline constexpr std::uintmax_t kAnySize = std::numeric_limits<std::uintmax_t>::max();

// Throws InputError with the path and the cause.
std::string read_file(const Path& path, std::uintmax_t most_bytes = kAnySize);

// Readers see the old file or the whole new one. Makes the folder if need be. A `durable` file is on
// the disk before it replaces the old one.
void write_file(const Path& path, std::string_view content, bool durable = true);

// Where the running program lies; its workers and built-in kernels are beside it.
Path program_folder();

inline std::string_view as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) {
  const auto* begin = reinterpret_cast<const std::byte*>(text.data());
  return {begin, begin + text.size()};
}

// A new private folder, which is removed with everything in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const Path& parent = std::filesystem::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace fuselab
