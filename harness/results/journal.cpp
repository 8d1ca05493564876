#include "harness/results/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <condition_variable>
#include <regex>

namespace fuselab {
namespace {

constexpr std::chrono::milliseconds kBetweenSyncs(200);

bool is_in_use(const Path& journal) {
  const int descriptor = open(journal.c_str(), O_RDONLY | O_CLOEXEC);
  const bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(descriptor);
  return is_locked;
}

}  // namespace

Journal::Journal(const Path& results_file) : folder_(folder_of(results_file)) {
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  for (int serial = 1; descriptor_ < 0; ++serial) {
    path_ = results_file.string() + (serial == 1 ? ".journal" : fmt::format(".journal-{}", serial));
    descriptor_ = open(path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_APPEND | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) throw file_error(results_file, "write it");
  }
  flock(descriptor_, LOCK_EX);
  for (const Path& other : journals_of(results_file)) {
    if (other.filename() == path_.filename() || !is_in_use(other)) continue;
    std::filesystem::remove(path_, ignored);
    close(descriptor_);
    throw InputError(results_file.string() + ": another run is writing it; name another file with -o");
  }
  sync_folder(folder_);
  syncer_ = std::jthread([this](const std::stop_token& token) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!token.stop_requested()) {
      has_news_.wait(false);
      has_news_ = false;
      if (fdatasync(descriptor_) != 0) error_ = errno;
      pause.wait_for(lock, token, kBetweenSyncs, [] { return false; });
    }
  });
}

Journal::~Journal() {
  syncer_.request_stop();
  has_news_ = true;
  has_news_.notify_one();
  syncer_.join();
  if (is_empty_) unlink(path_.c_str());
  fdatasync(descriptor_);
  close(descriptor_);
}

void Journal::require_written() const {
  if (error_ != 0) throw file_error(path_, "write it", error_);
}

void Journal::append(const Result& result) {
  const std::string line = json_text(to_json(result, folder_)) + "\n";
  is_empty_ = false;
  for (std::string_view rest = line; !rest.empty() && error_ == 0;) {
    const ssize_t length = write(descriptor_, rest.data(), rest.size());
    if (length < 0 && errno != EINTR) error_ = errno;
    if (length > 0) rest.remove_prefix(length);
  }
  require_written();
  has_news_ = true;
  has_news_.notify_one();
}

void Journal::sync() {
  if (fdatasync(descriptor_) != 0) error_ = errno;
  require_written();
}

std::vector<Path> journals_of(const Path& results_file) {
  static const std::regex ending(R"(\.journal(-\d+)?)");
  const std::string own = results_file.filename();
  std::vector<Path> journals;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of(results_file), ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(own) && std::regex_match(name.substr(own.size()), ending))
      journals.push_back(results_file.parent_path() / name);
  }
  return journals;
}

std::deque<Result> read_journal(const Path& journal) {
  std::string text = read_file(journal);
  // A run may end in the middle of a line, and a power cut may leave zeros where its last lines were.
  text.erase(text.rfind('\n', text.find('\0')) + 1);
  const Path folder = folder_of(journal);
  std::deque<Result> results;
  std::map<std::string, std::size_t> position_of;
  std::size_t number = 0;
  for (const std::string& line : split_lines(text)) {
    auto result =
        from_json<Result>(JsonNode::parse(line, fmt::format("{}:{}", journal.string(), ++number)), folder);
    const auto [position, is_new] = position_of.try_emplace(result.device + result.key(), results.size());
    (is_new ? results.emplace_back() : results[position->second]) = std::move(result);
  }
  return results;
}

}  // namespace fuselab
