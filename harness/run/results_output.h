#pragma once

#include <functional>

#include "harness/results/journal.h"
#include "harness/results/run_record.h"

namespace fuselab {

// Whether this very command, on one of its devices, could have made the result.
using IsOwnResult = std::function<bool(const Result&)>;

// What earlier runs of a command have left under one name, in the file and in its journals.
struct EarlierResults {
  std::deque<Result> results;
  std::vector<Path> sources;
  // The first result found that another command has made.
  std::optional<Result> foreign;
};

EarlierResults find_earlier_results(const Path& file, const IsOwnResult& is_own);

// The run in the file, with only its first verdict; nothing if it has none.
std::optional<RunRecord> run_with_verdicts(const Path& file);
// Whether replacing the file would lose results.
bool holds_results(const Path& file);

// A run's results file with its journal. Only a run that has done its work replaces an earlier one.
class ResultsOutput {
 public:
  // Throws InputError at once if the file cannot be written, or if another run is writing it.
  explicit ResultsOutput(Path file);

  // Carries on from these, which now count as this run's own.
  void resume(const std::deque<Result>& results, const std::vector<Path>& sources);
  void append(const Result& result);

  // False if the file stays as it was, and the results are only in the journal.
  bool finish(const RunRecord& run, const IsOwnResult& is_own);
  Path journal() const { return journal_ ? journal_->path() : Path(); }

 private:
  Path file_;
  std::optional<Journal> journal_;
  bool continues_file_ = false;
};

// Claims a name in results/ that no file has, even if other runs start in the same second.
Path new_results_path(const std::string& name, const Timestamp& started);
// The newest file of that kind that holds results of this command.
std::optional<Path> last_results_path(const std::string& name, const IsOwnResult& is_own);

}  // namespace fuselab
