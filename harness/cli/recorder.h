#pragma once

#include <mutex>

#include "harness/cli/console.h"
#include "harness/gate/observer.h"
#include "harness/results/known_failures.h"
#include "harness/results/results_file.h"

namespace fuselab {

// Keeps results as they come, and shows how far the run is.
class Recorder final : public Observer {
 public:
  // The command that shows a failure again. The case is null for what is no kernel's result.
  using Reproduce = std::function<std::string(const Json& result, const Case* c)>;

  // `run` may hold results already. `work` is what advance() will add up to.
  Recorder(RunRecord& run, ResultsFile& file, const std::vector<KnownFailure>& known, Reproduce reproduce,
           double work);

  void begin(const DeviceRecord& device, std::string conditions);
  void expect(double work) { bar_.expect(work); }
  void record_json(Json object, const Case* c = nullptr);
  // Prints a line above the progress bar.
  void say(const std::string& line) const;
  // Without its timing, a result is timed again.
  void forget_timing(const std::string& id);

  void advance(std::string_view stage, double variants) override;
  void record(const Evaluation& evaluation) override;
  void case_done(const std::string& case_id) override;
  const Result* earlier(const std::string& id) override;

 private:
  using Key = std::pair<std::string, std::string>;

  void mark_known(Json& result, const DeviceRecord& device) const;

  RunRecord& run_;
  ResultsFile& file_;
  const std::vector<KnownFailure>& known_;
  Reproduce reproduce_;
  ProgressBar bar_;
  const DeviceRecord* device_ = nullptr;
  std::string conditions_;
  // By the device, and the result's or the case's id.
  std::map<Key, Result*> results_;
  std::map<Key, std::vector<const Result*>> cases_;
  std::set<Key> done_;
  std::mutex mutex_;
};

}  // namespace fuselab
