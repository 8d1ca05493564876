#pragma once

#include <atomic>
#include <functional>

#include "harness/device/compile/program_cache.h"
#include "harness/spec/launch_plan.h"
#include "harness/spec/macros.h"

namespace fuselab {

struct BuildSpec {
  BuildSpec(const Manifest& of, Names own_entries, Macros own_macros, bool is_alone)
      : kernel(&of), entries(std::move(own_entries)), macros(std::move(own_macros)), alone(is_alone) {}
  BuildSpec(const Binding& binding, bool is_alone)
      : BuildSpec(binding.kernel(), entries_for(binding), macros_for(binding), is_alone) {}

  const Manifest* kernel;
  Names entries;
  Macros macros;
  // Not as part of a batch.
  bool alone;

  auto operator<=>(const BuildSpec&) const = default;
};

// Gives the program for a build on one device: from memory, from the cache, or by compiling it.
class Builder {
 public:
  using WorkerOf = std::function<Worker&(std::size_t lane)>;

  Builder(std::unique_ptr<Toolchain> toolchain, const Path& cache)
      : toolchain_(std::move(toolchain)), cache_(cache) {}

  const Toolchain& toolchain() const { return *toolchain_; }

  // Many to a program, and in parallel. `report` hears of each share of the work that is done.
  void build_all(const std::set<BuildSpec>& specs, std::size_t lanes, const WorkerOf& worker_of,
                 const std::function<void(double)>& report);
  // Nothing if it has yet to be built.
  std::optional<Program> find(const BuildSpec& spec);
  // A hash of all that it is built from; empty if it has yet to be built, or does not build.
  std::string fingerprint(const BuildSpec& spec);
  // Builds it now if build_all has not. Any thread may call this.
  Program program(const BuildSpec& spec, Worker& worker);
  // Builds it alone and from source, in place of what is known.
  Program rebuild(const BuildSpec& spec, Worker& worker);
  // Throws DeviceError unless a kernel that does nothing builds and runs.
  void require_working_device(Backend backend, Worker& worker);

 private:
  using Batch = std::vector<const BuildSpec*>;

  std::string cache_key(const BuildSpec& spec, bool alone) const;
  Program remember(const BuildSpec& spec, const Program& program);
  // A failure is the kernel's own; any other is a DeviceError.
  Compiled compile_alone(const BuildSpec& spec, Worker& worker);
  // Gives the batches that are left to build.
  std::vector<Batch> build(const Batch& batch, Worker& worker);

  std::unique_ptr<Toolchain> toolchain_;
  ProgramCache cache_;
  std::mutex mutex_;
  std::map<BuildSpec, Program> programs_;
  std::atomic<bool> has_built_ = false;
};

}  // namespace fuselab
