#pragma once

#include "harness/results/compare/failures.h"
#include "harness/results/compare/steps.h"

namespace fuselab {

// Fewer do not show a result's noise.
inline constexpr std::size_t kFewestRuns = 5;

// A result's times in earlier runs, the oldest first.
struct Series {
  std::vector<Level> levels;
  // For each of them, the run's position among the files.
  std::vector<std::size_t> runs;
  // Where each stretch of one level begins; the first is 0.
  std::vector<std::size_t> stretches;
  // The times from here on make the level that a new one is held to.
  std::size_t present = 0;
};

// What a new run is compared with: as a run, each variant's last good result, and beside it their history.
// Its commit is that of the newest run.
class Baseline : public RunRecord {
 public:
  // Adds a run to the history only, in any order.
  void remember(const RunRecord& run, const Moment& moment);

  std::size_t run_count() const { return runs_.size(); }
  const std::string& commit_of(const Moment& moment) const { return runs_.at(moment).commit; }
  // Devices are named by their keys.
  FailureOnset onset_of(const std::string& device, const Result& result) const;
  // Those that were in force when this result of the baseline was timed.
  const std::vector<Acknowledgement>& acknowledged_for(const std::string& device, const Result& then) const;
  // Of a result of the baseline, for `now` on the device `on`. Nothing if it has too few times to show its
  // noise.
  std::optional<Series> series_of(const std::string& device, const Result& then, const Result& now,
                                  const DeviceRecord& on, bool is_changed) const;

  // What times are matched by. A search may choose another winner each time.
  std::string timing_key(const Result& result) const {
    return command == RunKind::tune ? result.case_id : result.key();
  }

 private:
  struct Run {
    std::string commit;
    std::vector<Acknowledgement> acknowledged;
  };
  struct Point {
    Level level;
    // A hash of the variant, its source, the compiler and the driver.
    std::uint64_t code = 0;
  };
  using OnDevice = std::pair<std::string, std::string>;

  std::map<Moment, Run> runs_;
  std::map<OnDevice, FailureOnset> onsets_;
  std::map<OnDevice, std::map<Moment, Point>> times_;
};

}  // namespace fuselab
