#pragma once

#include <deque>

#include "harness/device/compile/builder.h"
#include "harness/gate/test_vector_cache.h"

namespace fuselab {

struct RunnerOptions {
  WorkerSettings worker;
  Path cache;
  std::uint64_t seed = 1;
  std::size_t jobs = 1;
  // The compiler for NEON; empty for the default.
  std::string cxx;
  bool timed = false;
  bool exhaustive = false;
  bool sanitize = false;
  Path dump;
  // A verdict of an earlier run stands if all that it rests on is unchanged.
  bool reuses_verdicts = false;
};

// One device with its compiler and its workers. Each lane is used by one thread at a time.
class WorkerPool {
 public:
  WorkerPool(Device device, const RunnerOptions& options);

  const Device& device() const { return device_; }
  const RunnerOptions& options() const { return options_; }
  Builder& builder() { return builder_; }
  TestVectorCache& test_vectors() { return test_vectors_; }
  bool is_sanitizer() const { return is_sanitizer_; }

  // How many of the lanes the device and its host have room for.
  std::size_t usable_lanes() const;
  Worker& worker(std::size_t lane, Purpose purpose);
  void build_all(const std::set<BuildSpec>& specs, const std::function<void(double)>& report);
  // Gives back the memory of large tensors.
  void stop_workers();

  static std::unique_ptr<WorkerPool> for_sanitizer(const RunnerOptions& options);

 private:
  Device device_;
  const RunnerOptions& options_;
  Builder builder_;
  TestVectorCache test_vectors_;
  bool is_sanitizer_ = false;
  std::vector<std::map<Purpose, Worker>> lanes_;
};

}  // namespace fuselab
