#include "harness/gate/cpu_driver.h"

#include <fmt/format.h>

#include "harness/device/discovery.h"
#include "harness/gate/check_queue.h"
#include "harness/gate/claims.h"
#include "harness/gate/diagnosis.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

// A CPU driver takes about a second for each.
constexpr std::size_t kMostCpuDriverBuilds = 4;
// A GPU's kernel can take a millisecond for each small probe here, so long lists are shared among workers.
constexpr std::size_t kMostWorkersOfLane = 4;
constexpr std::size_t kProbesOfWorker = 1000;
constexpr const char* kGuardPages = "guard_pages";

}  // namespace

std::unique_ptr<CpuDriver> CpuDriver::beside(const Device& device, const RunnerOptions& options) {
  if (device.backend != Backend::opencl || device.info.type == protocol::DeviceType::cpu) return nullptr;
  RunnerOptions here = options;
  here.jobs *= kMostWorkersOfLane;
  here.worker = {local_host(options.cache), options.worker.timeout_seconds, {}, true};
  try {
    for (const Device& other : find_devices(Backend::opencl, here.worker)) {
      if (other.info.type == protocol::DeviceType::cpu) return std::make_unique<CpuDriver>(other, here);
    }
  } catch (const DeviceError&) {
    return nullptr;
  }
  return nullptr;
}

bool CpuDriver::launch_all(Evaluator& evaluator, Candidate& there, const TestVectors& tests,
                           const std::atomic<bool>& is_wanted) {
  bool has_run = false;
  const auto step = [&](Candidate& /*there*/, const TestVector& inputs, const CheckOptions& only_pages) {
    const Outcome first = evaluator.evaluate(there, inputs, only_pages);
    has_run |= first.status == Status::pass;
    if (!is_failure(first.status)) return;
    // Where its values are wrong, as with a kernel that needs a GPU's ways, its accesses say nothing.
    const TestVector test =
        make_test_vector(inputs.resolved, {inputs.kind.value(), there.allowances(), options_.seed});
    const CheckOptions options{.guard_pages = true};
    Outcome outcome =
        first.kind == FaultKind::out_of_bounds ? evaluator.evaluate(there, test, options) : first;
    if (!is_failure(outcome.status)) outcome = first;
    there.assessment.status = outcome.status;
    if (outcome.kind != FaultKind::out_of_bounds) return;
    Fault fault = diagnose(evaluator, there, test, options, outcome);
    fault.message += fmt::format("\nthat was on {}, which has guard pages", pool_.device().info.name);
    there.assessment.stop(Status::fail, std::move(fault));
    evaluator.retire_worker();
  };
  CheckQueue queue(evaluator);
  for (const std::shared_ptr<const TestVector>& test : tests) {
    if (is_wanted) queue.add(there, test, {.launches = 0, .guard_pages = true}, step);
  }
  queue.finish();
  return has_run;
}

void CpuDriver::check_memory(std::size_t lane, const ProbeTask& task, Candidate& there,
                             const std::atomic<bool>& is_wanted) {
  std::vector<BuildSpec> builds;
  TestVectors tests;
  bool has_left_out = false;
  const auto add = [&](const InputGroup& group) {
    if (multiply_adds(group.resolved.c) > kMostProbeWork) return;
    const BuildSpec spec(Binding(there.variant, group.resolved), true);
    const bool is_new = std::ranges::count(builds, spec) == 0;
    if (is_new && builds.size() == kMostCpuDriverBuilds) {
      has_left_out = true;
      return;
    }
    if (is_new) builds.push_back(spec);
    tests.push_back(test_vector_for(group, options_.seed, true));
  };
  for_each_input_group(probe_form(*task.cases.front()), {&there}, Kinds::first, false, add);
  for (ProbeEntry& entry : task.probes()) for_each_input_group(entry, {&there}, Kinds::first, add);

  const std::size_t workers =
      std::min({1 + tests.size() / kProbesOfWorker, kMostWorkersOfLane, usable_processors()});
  const std::size_t first = lane * kMostWorkersOfLane;
  in_parallel(builds.size(), workers, [&](std::size_t index, std::size_t worker) {
    if (is_wanted) pool_.builder().program(builds[index], pool_.worker(first + worker, Purpose::probe));
  });
  std::vector<TestVectors> shares(workers);
  for (std::size_t at = 0; at < tests.size(); ++at) shares[at % workers].push_back(std::move(tests[at]));
  std::vector<Candidate> parts(workers, there);
  std::atomic<bool> has_run = false;
  in_parallel(workers, workers, [&](std::size_t index, std::size_t /*lane*/) {
    Evaluator evaluator(pool_, first + index, Purpose::probe);
    if (launch_all(evaluator, parts[index], shares[index], is_wanted)) has_run = true;
    if (index > 0) evaluator.retire_worker();
  });
  // A fault comes first, and then anything else that keeps this from being a pass.
  there = std::ranges::max(parts, {}, [](const Candidate& part) {
    return std::tuple(part.assessment.fault.has_value(), !part.assessment.passing(), part.alignment == 0);
  });
  if (!has_run || !there.assessment.passing() || there.alignment == 0) return;
  there.assessment.extras[kGuardPages] =
      has_left_out ? fmt::format("passed in {} of its builds", builds.size()) : "passed";
}

void CpuDriver::check_memory(std::size_t lane, const ProbeTask& task,
                             const std::function<void()>& meanwhile) {
  Names features = task.kernel().features;
  std::erase(features, "gpu");
  if (pool_.device().missing_feature(features)) return meanwhile();
  std::deque<Candidate> copies;
  ProbeTask own{task.cases, {}};
  for (const Candidate* candidate : task.candidates)
    own.candidates.push_back(&copies.emplace_back(Candidate{candidate->variant, true}));
  std::atomic<bool> is_wanted = true;
  on_threads(2, 2, [&](std::size_t index, std::size_t /*lane*/) {
    if (index == 1) {
      for (Candidate& there : copies) check_memory(lane, own, there, is_wanted);
      return;
    }
    meanwhile();
    is_wanted =
        std::ranges::any_of(task.candidates, [](const Candidate* one) { return one->assessment.passing(); });
  });
  for (std::size_t at = 0; at < copies.size(); ++at) {
    Assessment& assessment = task.candidates[at]->assessment;
    const Assessment& found = copies[at].assessment;
    if (!assessment.passing()) continue;
    if (found.fault) assessment.stop(Status::fail, *found.fault);
    if (found.passing() && copies[at].alignment > 0 && found.extras.contains(kGuardPages))
      assessment.extras[kGuardPages] = found.extras.at(kGuardPages);
  }
}

}  // namespace fuselab
