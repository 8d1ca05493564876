#include "harness/results/coverage.h"

#include "harness/results/winners.h"

namespace fuselab {
namespace {

using CaseOnDevice = std::pair<std::string_view, std::string_view>;

// In a run of this command: the cases on each device that have such a result, and no winner.
std::set<CaseOnDevice> without_winner(const RunRecord& run, RunKind command, bool (*counts)(const Result&)) {
  std::set<CaseOnDevice> open;
  for (const Result& result : run.results) {
    if (run.command == command && counts(result)) open.emplace(result.case_id, result.device);
  }
  if (open.empty()) return open;
  for (const Result* winner : winners_of(run)) open.erase({winner->case_id, winner->device});
  return open;
}

bool is_untimed(const Result& result) { return !result.timing_refused.empty(); }

}  // namespace

std::string coverage_key(const Manifest& kernel) {
  return fmt::format("{}/{}/{}", name_of(kernel.backend), kernel.op->info().name, kernel.name);
}

Names coverage_gaps(const RunRecord& run, const std::vector<CoverageRequirement>& requirements) {
  // Null where something was checked, and otherwise why the first variant was skipped.
  std::map<std::pair<Covered, std::string>, const Fault*> found;
  std::map<std::string, std::string> unjudged;
  // For each case on each device: null as above, or else a variant that the device would not launch.
  std::map<CaseOnDevice, const Fault*> launches;
  for (const Result& result : run.results) {
    const DeviceRecord& device = run.device_of(result);
    const std::string kernel = fmt::format("{}/{}/{}", device.backend, result.c.op(), result.variant.kernel);
    const Fault* skip = result.status == Status::skipped ? &result.fault.value() : nullptr;
    for (const auto& key : {std::pair(Covered::a_case, result.case_id),
                            {Covered::kernel, kernel},
                            {Covered::kernel, result.variant.source_hash},
                            {Covered::device, device.key}}) {
      const Fault*& reason = found.try_emplace(key, skip).first->second;
      if (skip == nullptr) reason = nullptr;
    }
    if (skip == nullptr || skip->kind == FaultKind::device_limit || skip->kind == FaultKind::local_size) {
      const Fault*& refusal = launches.try_emplace({result.case_id, result.device}, skip).first->second;
      if (skip == nullptr) refusal = nullptr;
    }
    if (skip != nullptr && run.command != RunKind::tune &&
        (skip->kind == FaultKind::unchecked || skip->kind == FaultKind::sanitizer))
      unjudged.try_emplace(device.id + kernel, fmt::format("{} on {} has no verdict: {}", result.id,
                                                           device.id, skip->headline()));
  }
  Names gaps;
  for (const CoverageRequirement& requirement : requirements) {
    const auto reason = found.find({requirement.kind, requirement.key});
    if (reason != found.end() && reason->second == nullptr) continue;
    gaps.push_back(fmt::format("nothing was checked {}: {}", requirement.subject,
                               reason != found.end() ? reason->second->message : requirement.otherwise));
  }
  for (const auto& [where, refusal] : launches) {
    // Another device's verdict says nothing of this one's kernels.
    if (refusal != nullptr && found.at({Covered::a_case, std::string(where.first)}) == nullptr)
      gaps.push_back(
          fmt::format("nothing was checked for {} on {}: {}", where.first, where.second, refusal->message));
  }
  for (const auto& [c, device] : without_winner(run, RunKind::run, is_untimed))
    gaps.push_back(fmt::format("{} has no time on {}: the device reported impossible ones", c, device));
  for (const auto& [kernel, line] : unjudged) gaps.push_back(line);
  for (const auto& [c, device] : without_winner(run, RunKind::tune, has_verdict))
    gaps.push_back(
        fmt::format("{} has no winner on {}: no variant both passed everywhere and was timed", c, device));
  return gaps;
}

Exit exit_of(const RunRecord& run) {
  const std::set<CaseOnDevice> open = without_winner(run, RunKind::tune, has_verdict);
  const bool fails = std::ranges::any_of(run.results, [&](const Result& result) {
    return is_failure(result.status) && !result.known_failure &&
           (run.command != RunKind::tune || open.contains({result.case_id, result.device}));
  });
  return fails ? Exit::failed : run.problems.empty() ? Exit::passed : Exit::unchecked;
}

}  // namespace fuselab
