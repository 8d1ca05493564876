#pragma once

#include <fstream>

#include "harness/results/result.h"

namespace fuselab {

inline constexpr std::string_view kResultsFormat = "fuselab-results";
inline constexpr std::int64_t kResultsVersion = 1;

// A run's output. Until it is finished, results go to FILE.journal as they come, one a line, so that
// even a killed run loses none.
class ResultsFile {
 public:
  // Throws InputError at once if the file cannot be written.
  explicit ResultsFile(Path path);

  const Path& path() const { return path_; }
  void append(const Result& result);
  // Writes the file atomically.
  void save(const RunRecord& run) const;
  // Saves, and removes the journal.
  void finish(const RunRecord& run);

 private:
  Path path_;
  Path journal_path_;
  std::ofstream journal_;
};

// A name in results/ that no file has, even if other runs start in the same second.
Path new_results_path(const std::string& name, const std::string& started);

}  // namespace fuselab
