#pragma once

#include <cerrno>
#include <filesystem>
#include <functional>
#include <string>

#include "harness/support/errors.h"
#include "reference/tensor/tensor.h"

namespace fuselab {

using Path = std::filesystem::path;

inline constexpr std::uintmax_t kAnySize = std::numeric_limits<std::uintmax_t>::max();

// Throws InputError with the path and the cause.
std::string read_file(const Path& path, std::uintmax_t most_bytes = kAnySize);

// Such as "a.json: cannot read it: No such file or directory".
InputError file_error(const Path& path, std::string_view doing, int number = errno);

// A device, a pipe, or an open descriptor such as /dev/stdout, wherever that leads. It is added to, never
// replaced.
bool is_stream(const Path& path);

// Puts the names of the folder's files on the disk.
void sync_folder(const Path& folder);

// Readers see the old file or the whole new one. Makes the folder if need be. A `durable` file is on
// the disk before it replaces the old one.
void write_file(const Path& path, std::string_view content, bool durable = true);
// The same for content that is made piece by piece.
using TextSink = std::function<void(std::string_view)>;
void write_file_in_parts(const Path& path, const std::function<void(const TextSink&)>& make,
                         bool durable = true);

inline std::string absolute_text(const std::string& path) {
  return std::filesystem::absolute(path).lexically_normal();
}

// Where the running program lies; its workers and built-in kernels are beside it.
Path program_folder();
// Of the running program's file. Unlike a version, it tells two builds between releases apart.
const std::string& program_hash();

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
