#include "harness/support/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <memory>

#include "harness/support/errors.h"
#include "harness/support/text.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

bool write_all(std::FILE* file, const std::function<void(const TextSink&)>& make, bool durable) {
  bool is_written = file != nullptr;
  const auto put = [&](std::string_view part) {
    is_written = is_written && std::fwrite(part.data(), 1, part.size(), file) == part.size();
  };
  if (is_written) make(put);
  return is_written && std::fflush(file) == 0 && (!durable || fsync(fileno(file)) == 0);
}

// Standard output or error, if the path leads to the same file.
std::FILE* standard_stream(const Path& path) {
  std::error_code ignored;
  if (fs::equivalent(path, "/dev/stdout", ignored)) return stdout;
  return fs::equivalent(path, "/dev/stderr", ignored) ? stderr : nullptr;
}

}  // namespace

InputError file_error(const Path& path, std::string_view doing, int number) {
  return InputError{
      fmt::format("{}: cannot {}: {}", path.string(), doing, std::generic_category().message(number))};
}

bool is_stream(const Path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || fs::equivalent(path.parent_path(), "/dev/fd", ignored) ||
         (fs::is_symlink(path, ignored) && standard_stream(path) != nullptr);
}

void sync_folder(const Path& folder) {
  if (const File opened(std::fopen((folder / ".").c_str(), "re")); opened) fsync(fileno(opened.get()));
}

std::string read_file(const Path& path, std::uintmax_t most_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw file_error(path, "read it");
  std::string content;
  if (std::error_code ignored; fs::is_regular_file(path, ignored))
    content.reserve(std::min(fs::file_size(path), most_bytes));
  std::array<char, 1 << 16> block{};
  while (const std::size_t length = std::fread(block.data(), 1, block.size(), file.get())) {
    content.append(block.data(), length);
    if (content.size() > most_bytes)
      throw InputError(
          fmt::format("{}: is past the limit of {} MiB for such a file", path.string(), most_bytes >> 20U));
  }
  if (std::ferror(file.get()) != 0) throw file_error(path, "read it");
  return content;
}

void write_file(const Path& path, std::string_view content, bool durable) {
  write_file_in_parts(path, [&](const TextSink& put) { put(content); }, durable);
}

void write_file_in_parts(const Path& path, const std::function<void(const TextSink&)>& make, bool durable) {
  std::error_code ignored;
  if (is_stream(path)) {
    // A second descriptor of standard output would write over what is printed.
    std::FILE* standard = standard_stream(path);
    const File opened(standard != nullptr ? nullptr : std::fopen(path.c_str(), "abe"));
    if (!write_all(standard != nullptr ? standard : opened.get(), make, false))
      throw file_error(path, "write it");
    return;
  }
  const Path target = fs::is_symlink(path, ignored) ? fs::weakly_canonical(path) : path;
  fs::create_directories(target.parent_path(), ignored);
  static std::atomic<int> serial = 0;
  const Path temporary = target.parent_path() / fmt::format(".fuselab-{}-{}.tmp", getpid(), serial++);
  if (write_all(File(std::fopen(temporary.c_str(), "wbe")).get(), make, durable) &&
      std::rename(temporary.c_str(), target.c_str()) == 0) {
    if (durable) sync_folder(target.parent_path());
    return;
  }
  const int cause = errno;
  fs::remove(temporary, ignored);
  throw file_error(path, "write it", cause);
}

const std::string& program_hash() {
  static const std::string hash = hash_text(read_file("/proc/self/exe"));
  return hash;
}

Path program_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

TemporaryFolder::TemporaryFolder(const Path& parent) {
  std::string name = parent / "fuselab-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw file_error(parent, "make a folder in it");
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace fuselab
