#include "harness/device/compile/cache_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "harness/support/errors.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

Path prepare_cache_folder(const std::string& named, std::optional<TemporaryFolder>& stand_in) {
  // A limit on the size of files must show as a failed write.
  std::signal(SIGXFSZ, SIG_IGN);
  const auto variable = [](const char* name) {
    return Path(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  const Path base =
      variable("XDG_CACHE_HOME").is_absolute() ? variable("XDG_CACHE_HOME") : variable("HOME") / ".cache";
  Path folder = fs::absolute(named.empty() ? base / "fuselab" : Path(named));
  std::error_code error;
  // What lies here is run as code, so nobody else may write to it.
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (!error) return folder;
  const std::string problem =
      fmt::format("{}: cannot keep the cache there: {}", folder.string(), error.message());
  if (!named.empty() && (error == std::errc::not_a_directory || error == std::errc::file_exists))
    throw InputError(problem + "; name another folder with --cache-dir");
  try {
    stand_in.emplace();
  } catch (const std::runtime_error& also) {
    throw DeviceError(fmt::format("{}; nor in TMPDIR: {}", problem, also.what()));
  }
  std::fputs(fmt::format("fuselab: {}; this run keeps none\n", problem).c_str(), stderr);
  return stand_in->path();
}

// What goes as a whole: a file of fuselab's, or one of a driver's folders. Only such names are ever
// removed, since --cache-dir may name a folder that holds other things too. Empty for any other file.
Path unit_of(const Path& relative) {
  const std::string hash = fmt::format("{:?<31}[0-9a-f]", "");
  const std::array<std::string, 5> patterns{"programs/" + hash, "variants/" + hash, "verdicts/" + hash,
                                            "pocl/[A-P][A-P]/[A-P][A-P][A-P][A-P][A-P][A-P]*",
                                            "nvidia/[0-9a-f]/[0-9a-f]"};
  Path unit;
  for (const Path& part : relative) {
    unit /= part;
    if (std::ranges::any_of(patterns, [&](const std::string& pattern) {
          return fnmatch(pattern.c_str(), unit.c_str(), FNM_PATHNAME) == 0;
        }))
      return unit;
  }
  return {};
}

}  // namespace

CacheFolder::CacheFolder(const std::string& named, std::int64_t mebibytes)
    : path_(prepare_cache_folder(named, stand_in_)),
      most_bytes_(static_cast<std::uintmax_t>(mebibytes) << 20U),
      lock_(open((path_ / "fuselab.lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666)) {
  flock(lock_, LOCK_SH);
}

CacheFolder::~CacheFolder() {
  try {
    // A driver must not lose its files while it works.
    if (flock(lock_, LOCK_EX | LOCK_NB) == 0) trim();
  } catch (const std::exception& error) {
    std::fputs(fmt::format("fuselab: cannot bring the cache under its limit: {}\n", error.what()).c_str(),
               stderr);
  }
  close(lock_);
}

void CacheFolder::trim() const {
  // A worker that is stopped during a build leaves its copy of the sources behind.
  std::error_code absent;
  for (const Path& copy : fs::directory_iterator(path_ / "fuselab-sources", absent)) fs::remove_all(copy);
  std::map<Path, std::pair<fs::file_time_type, std::uintmax_t>> units;
  std::uintmax_t total = 0;
  for (const char* part : {"programs", "variants", "verdicts", "pocl", "nvidia"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_ / part, absent)) {
      const Path unit = entry.is_regular_file() ? unit_of(entry.path().lexically_relative(path_)) : Path();
      if (unit.empty()) continue;
      auto& [used, bytes] = units.try_emplace(unit, fs::file_time_type::min(), 0).first->second;
      used = std::max(used, entry.last_write_time());
      bytes += entry.file_size();
      total += entry.file_size();
    }
  }
  std::multimap<fs::file_time_type, std::pair<Path, std::uintmax_t>> oldest_first;
  for (const auto& [unit, use] : units) oldest_first.emplace(use.first, std::pair(unit, use.second));
  for (auto next = oldest_first.begin(); total > most_bytes_; ++next) {
    fs::remove_all(path_ / next->second.first);
    total -= next->second.second;
  }
}

}  // namespace fuselab
