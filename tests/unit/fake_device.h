#pragma once

#include "harness/gate/device_runner.h"
#include "harness/spec/config.h"

namespace fuselab {

// A DeviceRunner on tests/fake_worker, with one relu kernel. Its variants have the parameter `cost`, which is
// their time in nanoseconds, and are wrong where `wrong_at` gives the size of the output.
class FakeDevice {
 public:
  // `costs` and `shapes` are JSON lists, and `wrong_at` is an expression.
  FakeDevice(const std::string& costs, const std::string& shapes, const std::string& wrong_at = "0");

  // Starts a command. It finds the results of the last, as a resumed run would.
  DeviceRunner& start(RunKind command);

  RunnerOptions& options() { return options_; }
  const Plan& plan() const { return plan_; }
  const RunRecord& run() const { return run_; }
  // The lines of the workers' log that start with this, such as "sample 100 24": what, the cost and the size.
  Names log(const std::string& start) const;
  // Each case's winner, by its cost.
  std::vector<double> winners() const;

 private:
  TemporaryFolder folder_;
  std::vector<Config> configs_;
  Plan plan_;
  RunnerOptions options_;
  Device device_;
  RunRecord run_;
  Progress progress_;
  std::optional<ResultStore> store_;
  std::optional<DeviceRunner> runner_;
};

}  // namespace fuselab
