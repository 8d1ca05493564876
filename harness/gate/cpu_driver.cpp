#include "harness/gate/cpu_driver.h"

#include <fmt/format.h>

#include "harness/device/discovery.h"
#include "harness/gate/check_queue.h"
#include "harness/gate/claims.h"
#include "harness/gate/diagnosis.h"

namespace fuselab {
namespace {

// A CPU driver takes about a second for each.
constexpr std::size_t kMostCpuDriverBuilds = 4;

}  // namespace

std::unique_ptr<CpuDriver> CpuDriver::beside(const Device& device, const RunnerOptions& options) {
  if (device.backend != Backend::opencl || device.info.type == protocol::DeviceType::cpu) return nullptr;
  RunnerOptions here = options;
  here.worker = {local_host(options.cache), options.worker.timeout_seconds};
  try {
    for (const Device& other : find_devices(Backend::opencl, here.worker)) {
      if (other.info.type == protocol::DeviceType::cpu) return std::make_unique<CpuDriver>(other, here);
    }
  } catch (const DeviceError&) {
    return nullptr;
  }
  return nullptr;
}

void CpuDriver::check_memory(std::size_t lane, const ProbeTask& task) {
  Names features = task.kernel().features;
  std::erase(features, "gpu");
  if (pool_.device().missing_feature(features)) return;
  Evaluator evaluator(pool_, lane, Purpose::probe);
  for (Candidate* candidate : task.candidates) {
    Candidate there{candidate->variant, true};
    there.assessment.status = candidate->assessment.status;
    std::set<BuildSpec> builds;
    bool has_run = false;
    bool has_left_out = false;
    const auto step = [&](Candidate& /*there*/, const TestVector& test, const CheckOptions& options) {
      const Outcome outcome = evaluator.evaluate(there, test, options);
      has_run |= outcome.status == Status::pass;
      if (!is_failure(outcome.status)) return;
      there.assessment.status = outcome.status;
      if (outcome.kind != FaultKind::out_of_bounds) return;
      Fault fault = diagnose(evaluator, there, test, options, outcome);
      fault.message += fmt::format("\nthat was on {}, which has guard pages", pool_.device().info.name);
      candidate->assessment.stop(Status::fail, std::move(fault));
      evaluator.retire_worker();
    };
    CheckQueue queue(evaluator);
    const auto check = [&](const InputGroup& group) {
      if (multiply_adds(group.resolved.c) > kMostProbeWork) return;
      const BuildSpec spec(Binding(there.variant, group.resolved), true);
      if (!builds.contains(spec) && builds.size() == kMostCpuDriverBuilds) {
        has_left_out = true;
        return;
      }
      builds.insert(spec);
      queue.add(there, test_vector_for(group, options_.seed), {.guard_pages = true}, step);
    };
    for_each_input_group(probe_form(*task.cases.front()), {&there}, Kinds::first, false, check);
    for (ProbeEntry& entry : task.probes()) for_each_input_group(entry, {&there}, Kinds::first, check);
    queue.finish();
    if (!has_run || !there.assessment.passing() || there.alignment == 0) continue;
    candidate->assessment.extras["guard_pages"] =
        has_left_out ? fmt::format("passed in {} of its builds", builds.size()) : "passed";
  }
}

}  // namespace fuselab
