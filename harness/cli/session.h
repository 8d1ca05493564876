#pragma once

#include "harness/cli/commands.h"
#include "harness/cli/recorder.h"
#include "harness/device/compile/cache_folder.h"
#include "harness/gate/stages.h"
#include "harness/results/coverage.h"

namespace fuselab {

// What every command that runs kernels does around its own work: it finds the devices, keeps the
// results, survives Ctrl-C and a lost device, and ends with the summary and the exit code.
class Session {
 public:
  // `name` names the default results file. No output may replace one of `inputs`. `request` is equal
  // for two runs of the same command.
  Session(const SessionArguments& arguments, const std::string& name, const Names& inputs,
          const std::string& request);

  RunRecord& run() { return run_; }
  const Path& path() const { return file_.path(); }
  // Those that were found, in the order of run().devices.
  const std::vector<Device>& devices() const { return devices_; }

  void find_devices(const Names& ids);

  // For a result of the run that is resumed: the hash that its kernel has now; nothing if this run has no
  // such result.
  using SourceOf = std::function<std::optional<std::string>(std::size_t device, const Result&)>;
  void resume(const SourceOf& source_of);

  using Work = std::function<void(std::size_t device, Stages&, Recorder&)>;
  void work(double amount, const Recorder::Reproduce& reproduce, const Work& on_device);

  // Writes the files, and prints the summary.
  Exit finish(const std::vector<Duty>& duties);

  // The start of a command that runs on this device in the same way, from any folder.
  Names command_words(const std::string& command, const Names& files, const std::string& device) const;

 private:
  std::string conditions_on(const DeviceRecord& device) const;

  const SessionArguments& arguments_;
  Clock::time_point start_ = Clock::now();
  std::vector<KnownFailure> known_;
  CacheFolder cache_;
  EngineOptions options_;
  RunRecord run_;
  OrphanReaper reaper_;
  ResultsFile file_;
  std::vector<Device> devices_;
  bool interrupted_ = false;
};

WorkerSettings worker_settings(const HostArguments& arguments, const Path& cache);
std::string now_text();
// Prints the problems, and gives the exit code of a finished run.
Exit conclude(const RunRecord& run);

}  // namespace fuselab
