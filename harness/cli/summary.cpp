#include "harness/cli/summary.h"

#include <fmt/format.h>

#include "harness/cli/console.h"
#include "harness/results/fault_text.h"

namespace fuselab {
namespace {

using Group = std::vector<const Result*>;

// In the order in which each key first comes up; a result with no key is left out.
std::vector<Group> grouped(const std::vector<Result>& results,
                           const std::function<std::optional<std::string>(const Result&)>& key_of) {
  std::vector<Group> groups;
  std::map<std::string, std::size_t> position_of;
  for (const Result& result : results) {
    const std::optional<std::string> key = key_of(result);
    if (!key) continue;
    const auto [position, is_new] = position_of.try_emplace(*key, groups.size());
    (is_new ? groups.emplace_back() : groups[position->second]).push_back(&result);
  }
  return groups;
}

std::string cost_text(const Timing& timing) {
  const auto value = static_cast<double>(timing.median);
  if (timing.counted) return std::to_string(timing.median);
  return value < 1e6 ? fmt::format("{:.1f} us", value / 1e3) : fmt::format("{:.2f} ms", value / 1e6);
}

void print_winners(const RunRecord& run, const DeviceRecord& record) {
  const Device& device = record.device;
  const auto timed_case = [&](const Result& result) {
    return result.timing && result.device == device.id ? std::optional(case_id(*result.c)) : std::nullopt;
  };
  const std::vector<Group> cases = grouped(run.results, timed_case);
  if (cases.empty()) return;
  std::vector<Names> rows{{"case", "best variant", device.emulated() ? "instructions" : "time",
                           device.emulated() ? "per element" : "GB/s", "of copy"}};
  for (const Group& group : cases) {
    const Result& best = **std::ranges::min_element(
        group, {}, [](const Result* result) { return result->timing.value().standing(); });
    const Timing& timing = best.timing.value();
    const double per_element =
        static_cast<double>(timing.median) / static_cast<double>(Problem(*best.c).first_output().size());
    rows.push_back({case_id(*best.c), variant_id(best.variant), cost_text(timing),
                    timing.counted ? fmt::format("{:.2f}", per_element)
                                   : fmt::format("{:.1f}", timing.share * record.copy_rate),
                    fmt::format("{:.0f}%", 100 * timing.share)});
  }
  print_line();
  print_line(
      device.emulated()
          ? fmt::format("{}: counts under emulation, not times; a copy moves {:.1f} bytes an instruction",
                        device.id, record.copy_rate)
          : fmt::format("{}: {}, cold caches; a copy moves {:.1f} GB/s", device.id, device.info.name,
                        record.copy_rate));
  print_table(rows, "  ");
}

void print_failure(const Group& group) {
  const Result& first = *group.front();
  const Fault& fault = first.assessment.fault.value();
  const std::string more =
      group.size() > 1 ? fmt::format(", and {} more in the same way", group.size() - 1) : "";
  print_line();
  if (first.known_failure)
    return print_line(
        fmt::format("KNOWN FAILURE {} on {}{}: {}", first.id, first.device, more, *first.known_failure));
  print_line(fmt::format("{} ({}) {} on {}{}", to_upper(name_of(first.assessment.status)), fault.kind,
                         first.id, first.device, more));
  for (const std::string& line : fault_lines(fault)) print_line("  " + line);
}

std::string of_kernel(const Result& result) {
  return fmt::format("of {} on {}", result.variant.kernel->name, result.device);
}

std::optional<std::string> skipped_or_untimed(const Result& result) {
  if (!result.timing_refused.empty())
    return of_kernel(result) + " not timed: the device reported impossible times";
  if (result.assessment.status != Status::skipped) return std::nullopt;
  return of_kernel(result) + " skipped: " + split_lines(result.assessment.fault.value().message).at(0);
}

std::optional<std::string> checks_left_out(const Result& result) {
  Names checks;
  for (const auto& [name, outcome] : result.assessment.extras) {
    if (outcome.starts_with("left out")) checks.push_back(name + " " + split_lines(outcome).at(0));
  }
  if (checks.empty()) return std::nullopt;
  return of_kernel(result) + ": " + join(checks, "; ");
}

void print_now_passing(const RunRecord& run, const KnownFailure& known) {
  const auto passing = [&](const Result& result) {
    return result.assessment.passing() && known.covers(result) ? std::optional<std::string>("")
                                                               : std::nullopt;
  };
  for (const Group& group : grouped(run.results, passing)) {
    print_line(fmt::format("NOW PASSES: the known failure '{}' ({}) covers {} that passed, such as {} on {}",
                           known.id, known.reason, counted(std::ssize(group), "variant"), group.front()->id,
                           group.front()->device));
  }
}

}  // namespace

std::string tally(std::span<const Result> results) {
  std::map<std::string, int> counts;
  for (const Result& result : results) {
    ++counts[result.known_failure                   ? "known"
             : is_failure(result.assessment.status) ? "fail"
                                                    : name_of(result.assessment.status)];
  }
  std::string text = fmt::format("{} passed, {} failed", counts["pass"], counts["fail"]);
  if (counts["skipped"] > 0) text += fmt::format(", {} skipped", counts["skipped"]);
  return counts["known"] > 0 ? text + ", " + counted(counts["known"], "known failure") : text;
}

void print_summary(const RunRecord& run, const std::vector<KnownFailure>& known) {
  for (const DeviceRecord& record : run.devices) print_winners(run, record);
  const auto failure = [](const Result& result) {
    return is_failure(result.assessment.status) ? std::optional(failure_signature(result)) : std::nullopt;
  };
  for (const Group& group : grouped(run.results, failure)) print_failure(group);

  print_line();
  for (const auto note_of : {skipped_or_untimed, checks_left_out}) {
    for (const Group& group : grouped(run.results, note_of))
      print_line(counted(std::ssize(group), "variant") + " " + note_of(*group.front()).value_or(""));
  }
  for (const KnownFailure& entry : known) print_now_passing(run, entry);
  print_line(tally(run.results));
}

}  // namespace fuselab
