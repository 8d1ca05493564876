#pragma once

#include "harness/cli/compare_command.h"
#include "harness/cli/recorder.h"

namespace fuselab {

// The earlier run of `run --baseline`.
class Baseline {
 public:
  Baseline(const Path& file, const std::string& threshold)
      : run_(load_run(file)), threshold_(read_threshold(threshold)) {}

  // Forgets what the new run was not asked for, so that it does not count as vanished.
  void keep_only(const std::function<bool(const DeviceRecord&, const Result&)>& is_asked_for);

  // Calls `measure` until no variant on this device seems slower, or has seemed so three times running.
  void measure_suspects(const RunRecord& run, const DeviceRecord& device, Recorder& recorder,
                        const std::function<void()>& measure) const;

  // Prints the comparison. True for a regression.
  bool report(const RunRecord& run) const;

 private:
  RunRecord run_;
  std::optional<double> threshold_;
};

}  // namespace fuselab
