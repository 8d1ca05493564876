#pragma once

#include "harness/gate/gate.h"

namespace fuselab {

// An OpenCL driver for this machine's CPU, which has the guard pages that a GPU lacks.
class CpuDriver {
 public:
  // For the kernels of that device; null if it needs none, or if there is none.
  static std::unique_ptr<CpuDriver> beside(const Device& device, const RunnerOptions& options);
  CpuDriver(const Device& cpu, RunnerOptions options) : options_(std::move(options)), pool_(cpu, options_) {}

  const Device& device() const { return pool_.device(); }
  // Runs the task's small probes against guard pages, while `meanwhile` runs the checks on its own device.
  // Only a stray access is a fault here.
  void check_memory(std::size_t lane, const ProbeTask& task, const std::function<void()>& meanwhile);

 private:
  using TestVectors = std::vector<std::shared_ptr<const TestVector>>;

  // True if any launch has passed.
  bool launch_all(Evaluator& evaluator, Candidate& there, const TestVectors& tests,
                  const std::atomic<bool>& is_wanted);
  // Leaves the candidate with its fault, or with an outcome under "guard_pages", or with neither.
  void check_memory(std::size_t lane, const ProbeTask& task, Candidate& there,
                    const std::atomic<bool>& is_wanted);

  RunnerOptions options_;
  WorkerPool pool_;
};

}  // namespace fuselab
