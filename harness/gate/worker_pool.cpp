#include "harness/gate/worker_pool.h"

#include "harness/device/discovery.h"

namespace fuselab {

WorkerPool::WorkerPool(Device device, const RunnerOptions& options)
    : device_(std::move(device)),
      options_(options),
      builder_(toolchain_for(device_, options.cxx), options.cache),
      lanes_(options.jobs) {}

std::unique_ptr<WorkerPool> WorkerPool::for_sanitizer(const RunnerOptions& options) {
  auto pool = std::make_unique<WorkerPool>(find_sanitizer(options.worker), options);
  pool->is_sanitizer_ = true;
  return pool;
}

std::size_t WorkerPool::usable_lanes() const {
  const std::size_t lanes =
      options_.worker.host->is_remote() ? std::min(options_.jobs, device_.host_processors) : options_.jobs;
  if (device_.info.type != protocol::DeviceType::gpu) return lanes;
  // Each worker's context takes some of a GPU's memory, and a driver allows only so many.
  constexpr std::int64_t kMostContexts = 16;
  return std::min<std::size_t>(lanes,
                               std::clamp<std::int64_t>(device_.info.memory_bytes >> 30, 2, kMostContexts));
}

Worker& WorkerPool::worker(std::size_t lane, Purpose purpose) {
  // Purposes that start a worker in the same way share it.
  if (is_sanitizer_) {
    purpose = std::max(purpose, Purpose::sanitize);
  } else if (purpose != Purpose::check && worker_command(device_, purpose, options_.worker) ==
                                              worker_command(device_, Purpose::check, options_.worker)) {
    purpose = Purpose::check;
  }
  return lanes_.at(lane).try_emplace(purpose, device_, purpose, options_.worker).first->second;
}

void WorkerPool::build_all(const std::set<BuildSpec>& specs, const std::function<void(double)>& report) {
  builder_.build_all(
      specs, device_.backend == Backend::opencl ? usable_lanes() : options_.jobs,
      [this](std::size_t lane) -> Worker& { return worker(lane, Purpose::probe); }, report);
}

void WorkerPool::stop_workers() {
  for (auto& lane : lanes_) lane.clear();
}

}  // namespace fuselab
