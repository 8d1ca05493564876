#pragma once

#include <functional>

#include "harness/device/compile/program_cache.h"
#include "harness/spec/macros.h"

namespace fuselab {

struct BuildSpec {
  const Manifest* kernel = nullptr;
  Macros macros;
  // Not as part of a batch.
  bool alone = false;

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
  // Builds it now if build_all has not. Any thread may call this.
  const Program& program(const BuildSpec& spec, Worker& worker);

 private:
  using Batch = std::vector<const BuildSpec*>;

  std::string cache_key(const BuildSpec& spec, bool alone) const;
  const Program* find(const BuildSpec& spec);
  const Program& remember(const BuildSpec& spec, const Program& program);
  // False if a batch of several failed, which says nothing about any one of them.
  bool build(const Batch& batch, Worker& worker);

  std::unique_ptr<Toolchain> toolchain_;
  ProgramCache cache_;
  std::mutex mutex_;
  std::map<BuildSpec, Program> programs_;
};

// Why a call's arguments cannot be passed to a function with this signature; nothing if they can.
std::optional<std::string> signature_mismatch(const Manifest& kernel, const Call& call,
                                              std::string_view letters);

}  // namespace fuselab
