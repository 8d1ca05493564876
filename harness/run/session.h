#pragma once

#include "harness/device/compile/cache_folder.h"
#include "harness/gate/device_runner.h"
#include "harness/run/commands.h"
#include "harness/run/results_output.h"

namespace fuselab {

// What every command that runs kernels does around its own work: it finds the devices, keeps the results,
// survives Ctrl-C and a lost device, and decides the exit code.
class Session {
 public:
  // Refuses outputs that would replace something else, or one of `inputs`. A device that is missing becomes a
  // problem of the run. The kernels decide which CPUs a plain "neon" stands for.
  Session(const SessionRequest& request, const Names& device_ids, Names inputs, Progress& progress,
          const std::set<const Manifest*>& kernels);

  RunRecord& run() { return run_; }
  // Those that were found, in the order of run().devices.
  const std::vector<Device>& devices() const { return devices_; }

  // For a stored result and a device's id: the hash that its source has now; nothing if this run has no such
  // result.
  using SourceOf = std::function<std::optional<std::string>(const std::string& device, const Result&)>;
  // Opens the results file, and resumes from it if the request says so. `name` starts the name of a new one.
  void open(const std::string& name, SourceOf source_of = nullptr);

  // `reproduce` gives the command that shows a failure again.
  using Work = std::function<void(std::size_t device, DeviceRunner&, ResultStore&)>;
  void work(const std::function<Names(const Result&)>& reproduce, const Work& on_device);
  RunOutcome finish(const std::vector<CoverageRequirement>& requirements);

  // The start of a command that runs on this device in the same way, from any folder.
  Names command_words(RunKind command, const Names& files, const std::string& device) const;

 private:
  // As a Result has them.
  struct Hashes {
    std::string conditions;
    std::string setup;
  };

  void find_devices(const Names& ids);
  std::optional<std::string> device_of(const Result& stored) const;
  bool is_own(const Result& stored) const;
  void resume();
  void mark_known(Result& result) const;

  const SessionRequest& request_;
  Progress& progress_;
  Clock::time_point start_ = Clock::now();
  std::vector<KnownFailure> known_;
  CacheFolder cache_;
  RunnerOptions options_;
  RunRecord run_;
  OrphanReaper reaper_;
  std::vector<Device> devices_;
  // By the device's id.
  std::map<std::string, Hashes> hashes_;
  SourceOf source_of_;
  std::optional<ResultsOutput> output_;
  // Set when the work ends early, on all devices.
  std::optional<Exit> stopped_;
};

// A hash of the options that decide a verdict, and of `subject`: a device, or the whole work of some shards.
// Stored results hold it, so the text behind it must stay as it is.
std::string fingerprint(const SessionRequest& request, const std::string& subject);

// With the command, the time, the configs and the working directory's commit.
RunRecord new_run(const SessionRequest& request);

}  // namespace fuselab
