#pragma once

#include <atomic>
#include <deque>
#include <thread>

#include "harness/results/result.h"

namespace fuselab {

// FILE.journal: a line for each result of a run that is under way, so that not even a power cut loses
// finished work. A later line replaces an earlier one of the same result.
class Journal {
 public:
  // Starts one beside those that earlier runs have left. Throws InputError if it cannot be written, or if
  // another run is writing to the same file.
  explicit Journal(const Path& results_file);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  // An empty journal is removed.
  ~Journal();

  const Path& path() const { return path_; }
  // These throw InputError if the disk has refused this line or an earlier one.
  void append(const Result& result);
  void sync();

 private:
  void require_written() const;

  Path path_;
  Path folder_;
  int descriptor_ = -1;
  bool is_empty_ = true;
  std::atomic<int> error_ = 0;
  // A sync for each line would take longer than most checks, so one thread syncs whatever has come since its
  // last.
  std::atomic<bool> has_news_ = false;
  std::jthread syncer_;
};

std::vector<Path> journals_of(const Path& results_file);
std::deque<Result> read_journal(const Path& journal);

}  // namespace fuselab
