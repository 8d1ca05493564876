#pragma once

#include <fstream>

#include "harness/results/run_record.h"

namespace fuselab {

// A run's output. Until it is finished, results go to FILE.journal as they come, one a line, so that
// even a killed run loses none. A later line replaces an earlier one of the same result.
class ResultsFile {
 public:
  // Throws InputError at once if the file cannot be written.
  explicit ResultsFile(Path path);

  const Path& path() const { return path_; }

  // What the last run on this path had finished: from its journal if it was killed, else from the file.
  std::deque<Result> recover();
  // Starts the journal with these. After recover(), it takes the place of the one that was read.
  void begin(const std::deque<Result>& results);
  void append(const Result& result);
  // Writes the file atomically.
  void save(const RunRecord& run) const { write_file(path_, run_text(run)); }
  // Saves, and removes the journal.
  void finish(const RunRecord& run);

 private:
  Path journal_name(int serial) const;

  Path path_;
  bool is_stream_ = false;
  int serial_ = 1;
  std::ofstream journal_;
};

// A name in results/ that no file has, even if other runs start in the same second.
Path new_results_path(const std::string& name, const std::string& started);
// The newest file that new_results_path has named for this request, if there is one.
std::optional<Path> last_results_path(const std::string& name, const std::string& request);

}  // namespace fuselab
