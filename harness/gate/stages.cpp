#include "harness/gate/stages.h"

#include <fmt/format.h>

#include "harness/device/processor_list.h"
#include "harness/gate/sanitizer.h"
#include "harness/results/clocks.h"
#include "harness/spec/case_json.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

constexpr std::int64_t kCpuCopyBytes = 128 << 20;
constexpr std::int64_t kGpuCopyBytes = 512 << 20;
constexpr std::int64_t kEmulatedCopyBytes = 1 << 20;
// Cold caches still absorb some writes, so a real kernel may beat the copy rate, but not by this much.
constexpr double kImpossibleShare = 20;
// Processes that share a GPU take turns on it, and more than a few only wait for each other.
constexpr std::size_t kMostGpuLanes = 4;
constexpr double kLargeWorkingBytes = 1 << 30;
// Results are kept as each part ends.
constexpr std::size_t kLargestPart = 64;

// Splits each of `groups` lists so that there are enough tasks for every lane.
std::vector<Candidates> split(const Candidates& all, std::size_t groups, std::size_t lanes) {
  const std::size_t parts = std::max(std::min(all.size(), (lanes + groups - 1) / groups),
                                     (all.size() + kLargestPart - 1) / kLargestPart);
  std::vector<Candidates> pieces(parts);
  for (std::size_t index = 0; index < all.size(); ++index)
    pieces[index * parts / all.size()].push_back(all[index]);
  return pieces;
}

}  // namespace

class Stages::Stopwatch {
 public:
  Stopwatch(DeviceRecord& record, const char* stage) : record_(record), stage_(stage) {
    if (!record.details["seconds"].contains(stage)) record.details["seconds"][stage] = 0.0;
  }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the constructor has made the member a number.
  ~Stopwatch() {
    Json& seconds = record_.details["seconds"][stage_];
    seconds = rounded(seconds.get<double>() + seconds_since(start_));
  }

 private:
  DeviceRecord& record_;
  const char* stage_;
  Clock::time_point start_ = Clock::now();
};

DeviceRecord record_of(const Device& device) {
  DeviceRecord record{device.id,        device.key,         std::string(name_of(device.backend)),
                      device.info.name, device.info.driver, device.emulated()};
  record.details = {{"compiler", ""}, {"features", device.info.features}};
  if (!device.emulated() && !device.info.processors.empty())
    record.details["cpus"] = processor_list_text(device.info.processors);
  return record;
}

Stages::Stages(const Device& device, const EngineOptions& options, DeviceRecord& record, Observer& observer)
    : rig_(device, options),
      sanitizer_(options.sanitize && device.backend == Backend::opencl ? Rig::for_sanitizer(options)
                                                                       : nullptr),
      record_(record),
      observer_(observer) {
  record.details["compiler"] = rig_.builder().toolchain().version();
}

std::size_t Stages::launch_lanes() const {
  const std::size_t jobs =
      std::min(rig_.options().jobs,
               rig_.options().worker.host->is_remote() ? rig_.device().host_processors : rig_.options().jobs);
  return rig_.device().info.type == protocol::DeviceType::cpu ? jobs : std::min(jobs, kMostGpuLanes);
}

std::vector<Variant> variants_on(const PlannedCase& planned, const Device& device) {
  std::vector<Variant> variants = variants_for(planned, device.backend);
  std::ranges::stable_partition(variants, [&](const Variant& variant) {
    const std::optional<std::string>& type = variant.kernel->made_for;
    return !type || !device.missing_feature({*type});
  });
  return variants;
}

std::vector<Variant> usable_variants(const PlannedCase& planned, const Device& device) {
  std::vector<Variant> usable = variants_on(planned, device);
  std::erase_if(usable, [&](const Variant& variant) {
    return device.missing_feature(variant.kernel->features).has_value();
  });
  return usable;
}

void Stages::skip_if_unfit(Candidate& candidate, const Case& c) const {
  const Range range = input_range(c, candidate.variant.kernel->allowances);
  if (const std::optional<std::string> feature =
          rig_.device().missing_feature(candidate.variant.kernel->features)) {
    mark_skipped(candidate, "feature", "the device lacks " + *feature);
  } else if (range.low > range.high) {
    mark_skipped(candidate, "range", "the case's range lies outside the kernel's");
  }
}

void Stages::build(const std::vector<ProbeTask>& probes, const std::vector<CaseTask>& cases, double weight) {
  const Stopwatch watch(record_, "building");
  std::set<BuildSpec> builds;
  for (const CaseTask& task : cases) collect_builds(*task.c, task.candidates, builds);
  std::mutex mutex;
  in_parallel(probes.size(), rig_.options().jobs, [&](std::size_t index, std::size_t /*lane*/) {
    std::set<BuildSpec> own;
    collect_builds(probes[index], own);
    const std::scoped_lock lock(mutex);
    builds.merge(own);
  });
  rig_.build_all(builds, [&](double share) { observer_.advance("building", weight * share); });
}

void Stages::probe(const std::vector<ProbeTask>& groups, double weight) {
  const Stopwatch watch(record_, "probing");
  std::vector<ProbeTask> tasks;
  for (const ProbeTask& group : groups) {
    for (Candidates& part : split(group.candidates, groups.size(), launch_lanes()))
      tasks.push_back({group.cases, std::move(part)});
  }
  if (tasks.empty()) return observer_.advance("probing", weight);
  in_parallel(tasks.size(), launch_lanes(), [&](std::size_t index, std::size_t lane) {
    Evaluator evaluator(rig_, lane, Purpose::probe);
    run_probes(evaluator, tasks[index]);
    if (rig_.options().exhaustive) run_value_sweeps(evaluator, tasks[index]);
    observer_.advance("probing", weight / static_cast<double>(tasks.size()));
  });
  in_parallel(sanitizer_ ? tasks.size() : 0, rig_.options().jobs, [&](std::size_t index, std::size_t lane) {
    observer_.advance("sanitizing", 0);
    run_sanitizer(*sanitizer_, lane, tasks[index]);
  });
  if (!rig_.options().exhaustive) return;
  observer_.advance("checking 2 GiB", 0);
  for (const ProbeTask& task : tasks) {
    Evaluator evaluator(rig_, 0, Purpose::probe);
    run_huge_tensor(evaluator, task);
  }
  rig_.stop_workers();
}

void Stages::check(const std::vector<CaseTask>& tasks, double weight, const Check& check, Code code) {
  const Stopwatch watch(record_, "checking");
  double most_bytes = 1;
  for (const CaseTask& task : tasks) most_bytes = std::max(most_bytes, ResolvedCase(*task.c).working_bytes());
  const double memory = std::min(physical_memory_bytes(), rig_.device().host_memory_bytes);
  // Sending a large case to further workers takes longer than checking some candidates in one.
  const std::size_t lanes = std::clamp<std::size_t>(
      static_cast<std::size_t>(memory / 2 / most_bytes), 1,
      most_bytes > kLargeWorkingBytes ? std::min(tasks.size(), launch_lanes()) : launch_lanes());
  std::vector<std::pair<CaseTask, std::size_t>> parts;
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    for (Candidates& part : split(tasks[task].candidates, tasks.size(), lanes))
      parts.push_back({{tasks[task].c, std::move(part)}, task});
  }
  in_parallel(parts.size(), lanes, [&](std::size_t index, std::size_t lane) {
    Evaluator evaluator(rig_, lane, code == Code::exact ? Purpose::check : Purpose::probe);
    check(evaluator, parts[index].first, parts[index].second);
    observer_.advance("checking", weight / static_cast<double>(parts.size()));
  });
  if (most_bytes > kLargeWorkingBytes && lanes > 1) rig_.stop_workers();
}

Purpose Stages::timing_purpose(Code code) const {
  return code == Code::exact || record_.emulated ? Purpose::time : Purpose::probe;
}

void Stages::measure_copy_rate() {
  const Stopwatch watch(record_, "copying");
  const protocol::DeviceInfo& info = rig_.device().info;
  const std::int64_t wanted = info.type == protocol::DeviceType::cpu ? kCpuCopyBytes : kGpuCopyBytes;
  const std::int64_t fitting =
      std::min({wanted, info.largest_buffer_bytes, info.memory_bytes / 8}) >> 20 << 20;
  record_.copy_bytes = record_.emulated ? kEmulatedCopyBytes : fitting;
  const std::int64_t cost =
      Evaluator(rig_, 0, timing_purpose(Code::any_local_size)).time_copy(record_.copy_bytes);
  record_.copy_rate =
      2 * static_cast<double>(record_.copy_bytes) / static_cast<double>(std::max<std::int64_t>(1, cost));
}

void Stages::time(std::size_t count, double weight,
                  const std::function<void(Evaluator&, std::size_t)>& measure, Code code) {
  if (count == 0) return observer_.advance("timing", weight);
  if (record_.copy_rate == 0) measure_copy_rate();
  const Stopwatch watch(record_, "timing");
  // A count does not depend on what else runs.
  in_parallel(count, record_.emulated ? rig_.options().jobs : 1, [&](std::size_t index, std::size_t lane) {
    Evaluator evaluator(rig_, lane, timing_purpose(code));
    measure(evaluator, index);
    if (code == Code::exact && !record_.emulated && !rig_.device().info.processors.empty())
      note_clocks(evaluator.clocks(), record_);
    observer_.advance("timing", weight / static_cast<double>(count));
  });
}

void Stages::for_each_timed_vector(
    const Case& c, const Candidates& candidates,
    const std::function<void(const InputGroup&, const std::shared_ptr<const TestVector>&)>& visit) {
  for_each_input_group(c, candidates, Kinds::first, false, [&](const InputGroup& group) {
    visit(group, rig_.test_vectors().get(group.resolved, {group.kind, group.allowances, rig_.options().seed,
                                                          !c.inputs.empty(), nullptr, true}));
  });
}

std::int64_t Stages::add_turn(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
                              const Sampler& sampler, std::optional<Timing>& timing) const {
  Timing turn;
  if (const Outcome outcome = evaluator.time(candidate, test, sampler, turn);
      outcome.status != Status::pass) {
    candidate.assessment.status = outcome.status;
    candidate.assessment.fault = Fault{outcome.kind, "while it was timed, " + outcome.message};
    timing.reset();
    return 0;
  }
  const std::int64_t cost = median(turn.samples);
  // A strided convolution may leave most of its input unread, but no kernel can skip its output.
  const TensorSpec& output = test.resolved.first_output();
  if (static_cast<double>(output.size() * traits(output.dtype).bytes) >
      kImpossibleShare * record_.copy_rate * static_cast<double>(cost)) {
    candidate.assessment.timing_refused =
        fmt::format("the device reported {} ns, which is impossible for the bytes moved", cost);
    timing.reset();
    return 0;
  }
  if (timing) {
    const auto prepend = [](Samples& later, const Samples& earlier) {
      later.insert(later.begin(), earlier.begin(), earlier.end());
    };
    prepend(turn.samples, timing->samples);
    for (std::size_t kind = 0; kind < kYardsticks.size(); ++kind)
      prepend(turn.yardsticks.at(kind), timing->yardsticks.at(kind));
  }
  turn.median = median(turn.samples);
  turn.share =
      static_cast<double>(test.resolved.bytes()) / static_cast<double>(turn.median) / record_.copy_rate;
  timing = std::move(turn);
  return cost;
}

}  // namespace fuselab
