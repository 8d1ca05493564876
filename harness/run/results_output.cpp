#include "harness/run/results_output.h"

#include <fcntl.h>
#include <unistd.h>

#include "harness/results/file_kinds.h"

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

std::vector<Path> newest_first(std::vector<Path> files) {
  std::error_code ignored;
  std::erase_if(files, [&](const Path& file) {
    return !fs::is_regular_file(file, ignored) || fs::is_empty(file, ignored);
  });
  std::ranges::stable_sort(files, std::greater<>(),
                           [&](const Path& file) { return fs::last_write_time(file, ignored); });
  return files;
}

// A rerun that was stopped early has checked again what the run before it had timed, or even chosen.
bool is_further(const Result& older, const Result& newer) {
  return newer.passing() && older.variant.source_hash == newer.variant.source_hash &&
         std::pair(older.is_winner, older.timing.has_value()) >
             std::pair(newer.is_winner, newer.timing.has_value());
}

}  // namespace

EarlierResults find_earlier_results(const Path& file, const IsOwnResult& is_own) {
  std::vector<Path> sources = journals_of(file);
  sources.push_back(file);
  EarlierResults earlier;
  std::map<std::string, Result*> by_key;
  for (const Path& source : newest_first(sources)) {
    RunRecord run = source == file ? load_run(file) : RunRecord{.results = read_journal(source)};
    if (const auto foreign = std::ranges::find_if_not(run.results, is_own); foreign != run.results.end()) {
      if (!earlier.foreign) earlier.foreign = *foreign;
      continue;
    }
    // What a later run has not got to must be measured anew, not taken from the last complete one.
    if (run.complete && !earlier.results.empty()) break;
    earlier.sources.push_back(source);
    for (; !run.results.empty(); run.results.pop_front()) {
      Result& result = run.results.front();
      Result*& kept = by_key[result.conditions + result.key()];
      if (kept == nullptr) {
        kept = &earlier.results.emplace_back(std::move(result));
      } else if (is_further(result, *kept)) {
        *kept = std::move(result);
      }
    }
    if (run.complete) break;
  }
  return earlier;
}

std::optional<RunRecord> run_with_verdicts(const Path& file) {
  if (is_stream(file) || newest_first({file}).empty()) return std::nullopt;
  bool is_found = false;
  const auto is_first = [&](const Result& result) {
    return has_verdict(result) && !std::exchange(is_found, true);
  };
  RunRecord run = StoredFile(file, is_first).take_run();
  return is_found ? std::optional(std::move(run)) : std::nullopt;
}

bool holds_results(const Path& file) try {
  return run_with_verdicts(file).has_value();
} catch (const InputError&) {
  // A newer release may have written it.
  return true;
}

ResultsOutput::ResultsOutput(Path file) : file_(std::move(file)) {
  if (!is_stream(file_)) journal_.emplace(file_);
}

void ResultsOutput::resume(const std::deque<Result>& results, const std::vector<Path>& sources) {
  if (!journal_) return;
  for (const Result& result : results) journal_->append(result);
  journal_->sync();
  std::error_code ignored;
  for (const Path& source : sources) {
    continues_file_ |= source == file_;
    if (source != file_) fs::remove(source, ignored);
  }
}

void ResultsOutput::append(const Result& result) {
  if (journal_) journal_->append(result);
}

bool ResultsOutput::finish(const RunRecord& run, const IsOwnResult& is_own) {
  const bool is_done = run.complete && std::ranges::any_of(run.results, has_verdict);
  if (!is_done && !continues_file_ && holds_results(file_)) return false;
  save_run(run);
  std::error_code ignored;
  for (const Path& journal : journal_ ? journals_of(file_) : std::vector<Path>{}) {
    try {
      if (journal.filename() == journal_->path().filename() ||
          (is_done && std::ranges::all_of(read_journal(journal), is_own)))
        fs::remove(journal, ignored);
    } catch (const InputError&) {
      // What cannot be read is not known to be outdated.
      continue;
    }
  }
  return true;
}

Path new_results_path(const std::string& name, const Timestamp& started) {
  const std::string stem = stem_of(name, started.text());
  std::error_code ignored;
  fs::create_directory(kResultsFolder, ignored);
  for (int serial = 1;; ++serial) {
    Path path =
        Path(kResultsFolder) / (serial == 1 ? stem + ".json" : fmt::format("{}-{}.json", stem, serial));
    const int file = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (file >= 0 && close(file) == 0) return path;
    if (errno != EEXIST)
      throw InputError(file_error(path, "write it").what() + std::string("; name another file with -o"));
  }
}

std::optional<Path> last_results_path(const std::string& name, const IsOwnResult& is_own) {
  std::vector<Path> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(kResultsFolder, ignored)) {
    if (entry.path().filename().string().starts_with(stem_of(name, "")) &&
        kind_of_file(entry.path()) == FileKind::results)
      files.push_back(entry.path());
  }
  for (const Path& file : newest_first(files)) {
    if (!find_earlier_results(file, is_own).results.empty()) return file;
  }
  return std::nullopt;
}

}  // namespace fuselab
