#include "harness/gate/device_runner.h"
#include "harness/results/clocks.h"
#include "harness/support/parallel.h"

namespace fuselab {

// DeviceRunner's timing.
namespace {

constexpr std::int64_t kCpuCopyBytes = 128 << 20;
constexpr std::int64_t kGpuCopyBytes = 512 << 20;
constexpr std::int64_t kEmulatedCopyBytes = 1 << 20;
// Cold caches still absorb some writes, so a real kernel may beat the copy rate, but not by this much.
constexpr double kImpossibleShare = 20;
constexpr std::size_t kMostTakingTurns = 512;
// A turn of another case means sending its tensors to a GPU again, which takes far longer than the launch.
constexpr std::int64_t kMostBytesSharingGpu = 32 << 20;

// The jobs that take turns with each other: as many as a worker can hold the tensors of. Counts gain nothing
// from turns, so there each case can have a lane.
std::vector<Jobs> turn_groups(const Jobs& jobs, const Device& device) {
  const std::int64_t most_bytes = device.emulated()                               ? 0
                                  : device.info.type == protocol::DeviceType::cpu ? kMostBytesPutAside
                                                                                  : kMostBytesSharingGpu;
  std::vector<Jobs> groups;
  std::int64_t bytes = 0;
  for (Job* job : jobs) {
    if (!job->assessment().passing()) continue;
    const bool is_new_case = groups.empty() || groups.back().back()->planned != job->planned;
    const std::int64_t own_bytes = ResolvedCase(job->planned->c).bytes();
    bytes += is_new_case ? own_bytes : 0;
    if (groups.empty() || groups.back().size() == kMostTakingTurns || (is_new_case && bytes > most_bytes)) {
      groups.emplace_back();
      bytes = own_bytes;
    }
    groups.back().push_back(job);
  }
  return groups;
}

void add_rates(Timing& timing, const ResolvedCase& resolved, Backend backend, const DeviceRecord& device) {
  const Case& c = resolved.c;
  const double launches = (timing.counted() ? 1 : 1e9) / static_cast<double>(timing.median);
  timing.method = timing.counted()             ? "instructions executed under emulation"
                  : device.timed_by_host       ? "the host's clock around each launch"
                  : backend == Backend::opencl ? "OpenCL profiling events"
                                               : "monotonic clock";
  timing.cache = timing.counted() ? "" : "cold";
  timing.byte_rate = rounded(static_cast<double>(resolved.bytes()) * launches);
  timing.operation_rate = rounded(multiply_adds(c) * (c.op->terms(c) > 1 ? 2 : 1) * launches);
  timing.share = rounded(static_cast<double>(resolved.bytes()) * launches / device.copy_rate);
  timing.elements = resolved.first_output().size();
}

}  // namespace

void DeviceRunner::measure_copy_rate() {
  const protocol::DeviceInfo& info = device().info;
  const std::int64_t wanted = info.type == protocol::DeviceType::cpu ? kCpuCopyBytes : kGpuCopyBytes;
  const std::int64_t fitting =
      std::min({wanted, info.largest_buffer_bytes, info.memory_bytes / 8}) >> 20 << 20;
  record_.copy_bytes = record_.emulated ? kEmulatedCopyBytes : fitting;
  Evaluator evaluator(pool_, 0, record_.emulated ? Purpose::time : Purpose::probe);
  const std::int64_t cost = evaluator.time_copy(record_.copy_bytes);
  record_.timed_by_host = evaluator.clocks().lacks_profiling;
  record_.copy_rate = rounded(2 * static_cast<double>(record_.copy_bytes) * (record_.emulated ? 1 : 1e9) /
                              static_cast<double>(std::max<std::int64_t>(1, cost)));
}

std::int64_t DeviceRunner::take_turn(Evaluator& evaluator, Job& job, const TestVector& test,
                                     const Sampler& sampler) const {
  Assessment& assessment = job.assessment();
  Timing turn;
  if (const Outcome outcome = evaluator.time(job.candidate, test, sampler, turn);
      outcome.status != Status::pass) {
    assessment.stop(
        outcome.status,
        {.kind = outcome.kind, .message = "while it was timed, " + outcome.message, .while_timed = true});
    return 0;
  }
  const std::int64_t cost = median(turn.samples);
  // A strided convolution may leave most of its input unread, but no kernel can skip its output.
  const TensorSpec& output = test.resolved.first_output();
  if (static_cast<double>(output.size() * traits(output.dtype).bytes) >
      kImpossibleShare * record_.copy_rate * static_cast<double>(cost) * (turn.counted() ? 1 : 1e-9)) {
    assessment.timing_refused =
        fmt::format("the device reported {} ns, which is impossible for the bytes moved", cost);
    assessment.timing.reset();
    return 0;
  }
  if (const std::optional<Timing>& earlier = assessment.timing) {
    const auto prepend = [](Samples& to, const Samples& some) {
      to.insert(to.begin(), some.begin(), some.end());
    };
    prepend(turn.samples, earlier->samples);
    for (std::size_t kind = 0; kind < kYardsticks.size(); ++kind)
      prepend(turn.yardsticks.at(kind), earlier->yardsticks.at(kind));
  }
  turn.median = median(turn.samples);
  assessment.timing = std::move(turn);
  return cost;
}

void DeviceRunner::take_turns(Evaluator& evaluator, const Jobs& jobs, TimingPolicy policy) {
  std::vector<std::shared_ptr<const TestVector>> tests(jobs.size());
  std::ranges::transform(jobs, tests.begin(), [&](const Job* job) { return test_vector_for(*job, true); });
  const auto turn_of = [&](std::size_t index, int turn) -> std::int64_t {
    const std::optional<Timing>& timing = jobs[index]->assessment().timing;
    if (turn > 0 && !(timing && policy.grants(turn, timing->median))) return 0;
    const std::int64_t cost = take_turn(evaluator, *jobs[index], *tests[index], [&](const auto& launch) {
      return policy.sample_turn(launch, turn == 0);
    });
    if (cost > 0) policy.to_beat = std::min(policy.to_beat, cost);
    return cost;
  };
  // A count is exact, and one turn gives it.
  std::vector<Samples> costs =
      record_.emulated ? std::vector<Samples>{} : interleave(jobs.size(), policy.turns, turn_of);
  while (costs.size() < jobs.size()) costs.push_back({turn_of(costs.size(), 0)});
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    Job& job = *jobs[index];
    job.turns.insert(job.turns.end(), costs[index].begin(), costs[index].end());
    if (std::optional<Timing>& timing = job.assessment().timing)
      add_rates(*timing, tests[index]->resolved, device().backend, record_);
  }
}

void DeviceRunner::time(const Jobs& jobs, TimingPolicy policy, Code code, double weight,
                        const std::function<void(const Jobs&)>& on_timed) {
  const std::vector<Jobs> groups = turn_groups(jobs, device());
  if (groups.empty()) return progress_.advance("timing", weight);
  if (record_.copy_rate == 0) run_stage("copying", [&] { measure_copy_rate(); });
  run_stage("timing", [&] {
    // A count does not depend on what else runs.
    in_parallel(groups.size(), record_.emulated ? options().jobs : 1,
                [&](std::size_t index, std::size_t lane) {
                  Evaluator evaluator(
                      pool_, lane, code == Code::exact || record_.emulated ? Purpose::time : Purpose::probe);
                  take_turns(evaluator, groups[index], policy);
                  if (code == Code::exact && !record_.emulated) note_clocks(evaluator.clocks(), record_);
                  if (on_timed) on_timed(groups[index]);
                  progress_.advance("timing", weight / static_cast<double>(groups.size()));
                });
  });
}

}  // namespace fuselab
