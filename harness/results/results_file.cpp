#include "harness/results/results_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <set>

namespace fuselab {
namespace {

namespace fs = std::filesystem;

constexpr const char* kResultsFolder = "results";

std::string stem_of(const std::string& name, const std::string& started) {
  std::string stem = name.substr(0, 80) + "-" + started;
  std::erase(stem, ':');
  std::ranges::replace_if(
      stem, [](char character) { return !is_identifier_character(character) && character != '-'; }, '_');
  return stem;
}

std::deque<Result> read_journal(const Path& journal) {
  std::string text = read_file(journal);
  // The run may have ended in the middle of a line.
  text.erase(text.rfind('\n') + 1);
  std::deque<Result> results;
  std::map<std::pair<std::string, std::string>, std::size_t> position_of;
  std::size_t number = 0;
  for (const std::string& line : split_lines(text)) {
    Result result = read_result(JsonNode::parse(line, fmt::format("{}:{}", journal.string(), ++number)));
    const auto [position, is_new] = position_of.try_emplace({result.device, result.id}, results.size());
    (is_new ? results.emplace_back() : results[position->second]) = std::move(result);
  }
  return results;
}

}  // namespace

ResultsFile::ResultsFile(Path path) : path_(std::move(path)) {
  std::error_code ignored;
  if (fs::is_directory(path_, ignored) || !path_.has_filename())
    throw InputError(path_.string() + ": is a folder; -o takes the name of a file");
  is_stream_ = fs::is_other(path_, ignored);
  // A journal that is already there is all that a killed run has left.
  while (fs::exists(journal_name(serial_), ignored)) ++serial_;
}

Path ResultsFile::journal_name(int serial) const {
  return path_.string() + (serial == 1 ? ".journal" : fmt::format(".journal-{}", serial));
}

std::deque<Result> ResultsFile::recover() {
  std::error_code ignored;
  const bool has_file = fs::is_regular_file(path_, ignored) && !fs::is_empty(path_, ignored);
  if (serial_ > 1 &&
      (!has_file || fs::last_write_time(journal_name(serial_ - 1)) >= fs::last_write_time(path_)))
    return read_journal(journal_name(--serial_));
  return has_file ? load_run(path_).results : std::deque<Result>{};
}

void ResultsFile::begin(const std::deque<Result>& results) {
  if (is_stream_) return;
  std::string text;
  for (const Result& result : results) text.append(result.text).push_back('\n');
  write_file(journal_name(serial_), text, !results.empty());
  journal_.open(journal_name(serial_), std::ios::app);
}

void ResultsFile::append(const Result& result) {
  if (journal_.is_open()) journal_ << result.text << '\n' << std::flush;
}

void ResultsFile::finish(const RunRecord& run) {
  save(run);
  std::error_code ignored;
  if (journal_.is_open()) fs::remove(journal_name(serial_), ignored);
}

Path new_results_path(const std::string& name, const std::string& started) {
  const std::string stem = stem_of(name, started);
  std::error_code ignored;
  fs::create_directory(kResultsFolder, ignored);
  for (int serial = 1;; ++serial) {
    Path path =
        Path(kResultsFolder) / (serial == 1 ? stem + ".json" : fmt::format("{}-{}.json", stem, serial));
    const int file = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (file >= 0 && close(file) == 0) return path;
    if (errno != EEXIST)
      throw InputError(fmt::format("{}: cannot write it: {}; name another file with -o", path.string(),
                                   std::generic_category().message(errno)));
  }
}

std::optional<Path> last_results_path(const std::string& name, const std::string& request) {
  std::set<std::pair<fs::file_time_type, Path>, std::greater<>> newest_first;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(kResultsFolder, ignored)) {
    if (entry.path().extension() == ".json" &&
        entry.path().filename().string().starts_with(stem_of(name, "")))
      newest_first.emplace(entry.last_write_time(ignored), entry.path());
  }
  for (const auto& [time, path] : newest_first) {
    if (read_file(path).find(fmt::format(R"("request":"{}")", request)) != std::string::npos) return path;
  }
  return std::nullopt;
}

}  // namespace fuselab
