#include "harness/cli/summary.h"

#include <fmt/ranges.h>

#include "harness/cli/console.h"
#include "harness/results/clocks.h"
#include "harness/results/compare/comparison_text.h"
#include "harness/results/winners.h"

namespace fuselab {
namespace {

constexpr std::size_t kMostLinesOfList = 20;

std::string gain_text(const Tuning& tuning, bool counted) {
  if (tuning.verdict == TuningVerdict::unchallenged) return "too few were compared, so the default stays";
  if (tuning.verdict == TuningVerdict::default_is_best)
    return tuning.evaluated < tuning.space ? "the default is the fastest of those tried"
                                           : "the default is the fastest";
  if (tuning.verdict == TuningVerdict::no_default) return "the default did not pass";
  std::string gain = fmt::format("{:.2f}x", tuning.gain);
  if (!counted) gain += fmt::format(" ({:.2f})", fmt::join(tuning.interval, " to "));
  if (tuning.verdict == TuningVerdict::faster) return gain;
  return fmt::format("{}, so the default stays; the best other: {}",
                     tuning.verdict == TuningVerdict::noisy ? "too noisy to tell" : "a tie", gain);
}

void print_winners(const RunRecord& run, const DeviceRecord& device) {
  std::vector<Names> rows{{"case", "best variant", device.emulated ? "instructions" : "time",
                           device.emulated ? "per element" : "GB/s", "of copy"}};
  if (run.command == RunKind::tune)
    rows.front().insert(rows.front().end(), {"tried", "gain over the default (95% interval)"});
  for (const Result* best : winners_of(run)) {
    if (best->device != device.id) continue;
    const Timing& timing = best->timing.value();
    const auto cost = static_cast<double>(timing.median);
    if (device.backend == "replay") {
      return print_line(fmt::format("Best of {}: {}, {}", counted(std::ssize(run.results), "evaluation"),
                                    best->variant_id(), cost_text(cost, false)));
    }
    Names& row = rows.emplace_back(
        Names{best->case_id, best->variant_id(), cost_text(cost, timing.counted()),
              timing.counted() ? fmt::format("{:.2f}", cost / static_cast<double>(timing.elements))
                               : fmt::format("{:.1f}", timing.byte_rate / 1e9),
              fmt::format("{:.0f}%", 100 * timing.share)});
    if (const std::optional<Tuning>& tuning = best->tuning)
      row.insert(row.end(), {fmt::format("{} of {}{}", tuning->evaluated,
                                         tuning->space_is_bound ? "at most " : "", tuning->space),
                             gain_text(*tuning, timing.counted())});
    if (best->table)
      row.push_back(name_of(best->table->match) + (best->table->stale.empty() ? "" : ", stale"));
  }
  if (rows.size() == 1) return;
  if (rows[1].size() > rows.front().size()) rows.front().emplace_back("table entry");
  print_line();
  const std::string copy = device.copy_rate == 0 ? ""
                           : device.emulated
                               ? fmt::format("; a copy moves {:.1f} bytes an instruction", device.copy_rate)
                               : fmt::format("; a copy moves {:.1f} GB/s", device.copy_rate / 1e9);
  print_line(device.emulated ? fmt::format("{}: counts under emulation, not times{}", device.id, copy)
                             : fmt::format("{}: {}, cold caches{}", device.id, device.name, copy));
  print_table(rows, "  ");
}

void print_durations(const RunRecord& run) {
  std::map<std::string, double> seconds;
  for (const DeviceRecord& device : run.devices) {
    for (const auto& [stage, spent] : device.seconds) seconds[stage] += spent;
  }
  Names parts;
  for (const auto& [stage, spent] : seconds) parts.push_back(fmt::format("{} {:.1f}", stage, spent));
  print_line(fmt::format("{:.1f} s{}{}", run.seconds, parts.empty() ? "" : ": ", join(parts, ", ")));
  if (run.budget > 0 && run.seconds > 1.1 * run.budget)
    print_line(fmt::format(
        "That is over the budget of {} s: each case needs a winner that has passed the whole gate",
        run.budget));
}

void print_failure(const ResultGroup& group) {
  const Result& first = *group.front();
  const std::string more =
      group.size() > 1 ? fmt::format(", and {} more in the same way", group.size() - 1) : "";
  print_line();
  if (first.known_failure)
    return print_line(
        fmt::format("KNOWN FAILURE {} on {}{}: {}", first.id, first.device, more, *first.known_failure));
  print_line(fmt::format("{} ({}) {} on {}{}", to_upper(name_of(first.status)), name_of(first.fault->kind),
                         first.id, first.device, more));
  for (const std::string& line : first.fault->lines()) print_line("  " + line);
}

// A line for each reason for which variants were skipped, not timed, or spared a check.
void print_omissions(const RunRecord& run) {
  std::map<std::string, std::pair<std::int64_t, std::set<std::string>>> omissions;
  for (const Result& result : run.results) {
    const auto add = [&](const std::string& what) {
      auto& [count, kernels] =
          omissions[fmt::format("on {}{}", result.device, what.substr(0, what.find('\n')))];
      ++count;
      kernels.insert(result.variant.kernel);
    };
    if (!result.timing_refused.empty()) add(" not timed: the device reported impossible times");
    if (result.status == Status::skipped) add(" skipped: " + result.fault->message);
    if (!result.passing()) continue;
    std::map<std::string, Names> checks;
    for (const auto& [check, outcome] : result.extras) {
      if (outcome != "passed") checks[outcome].push_back(check);
    }
    for (const auto& [outcome, names] : checks) add(fmt::format(": {} {}", join(names, " and "), outcome));
    if (result.lines && !result.lines->never_ran.empty() && !result.variant.manifest.empty())
      add(": these lines never ran: " + join(result.lines->never_ran, ", "));
  }
  for (const auto& [what, of] : omissions) {
    const auto& [count, kernels] = of;
    print_line(fmt::format("{} of {} {}", counted(count, "variant"),
                           kernels.size() == 1 ? *kernels.begin() : counted(std::ssize(kernels), "kernel"),
                           what));
  }
}

void print_known_failure(const RunRecord& run, const KnownFailure& known) {
  const auto outcome = [&](const Result& result) -> std::optional<std::string> {
    if (result.known_failure || result.status == Status::skipped ||
        !known.names(result, run.device_of(result)))
      return std::nullopt;
    return result.passing() ? "" : name_of(result.fault->kind);
  };
  for (const ResultGroup& group : grouped(run.results, outcome)) {
    const Result& first = *group.front();
    print_line(fmt::format("{}: the known failure '{}' ({}) names {} that {}, such as {} on {}",
                           first.passing() ? "NOW PASSES" : "ANOTHER FAULT", known.id, known.reason,
                           counted(std::ssize(group), "variant"),
                           first.passing() ? "passed" : "failed in a way that its `kind` does not cover",
                           first.id, first.device));
  }
}

void print_list(const Names& lines, void (*print)(std::string_view)) {
  for (const std::string& line : std::span(lines).first(std::min(lines.size(), kMostLinesOfList)))
    print(line);
  if (lines.size() > kMostLinesOfList)
    print(fmt::format("and {} more, which the results file lists", lines.size() - kMostLinesOfList));
}

void print_results(const RunRecord& run, const std::vector<KnownFailure>& known) {
  const auto failure = [](const Result& result) {
    return is_failure(result.status) ? std::optional(result.fault_signature()) : std::nullopt;
  };
  for (const ResultGroup& group : grouped(run.results, failure)) print_failure(group);
  print_line();
  print_omissions(run);
  print_list(run.left_out, print_line);
  for (const KnownFailure& entry : known) print_known_failure(run, entry);
  if (run.command == RunKind::tune) print_durations(run);
  ResultGroup all;
  for (const Result& result : run.results) all.push_back(&result);
  if (const std::int64_t reused = std::ranges::count_if(run.results, &Result::reused); reused > 0)
    print_line(
        fmt::format("Reused {} of earlier runs; --recheck runs everything", counted(reused, "verdict")));
  print_line(tally(all));
}

}  // namespace

std::string tally(const std::vector<const Result*>& results) {
  std::map<std::string, int> counts;
  for (const Result* result : results)
    ++counts[result->known_failure ? "known" : is_failure(result->status) ? "fail" : name_of(result->status)];
  std::string text = fmt::format("{} passed, {} failed", counts["pass"], counts["fail"]);
  if (counts["skipped"] > 0) text += fmt::format(", {} skipped", counts["skipped"]);
  return counts["known"] > 0 ? text + ", " + counted(counts["known"], "known failure") : text;
}

Exit print_outcome(const RunOutcome& outcome) {
  const RunRecord& run = outcome.run;
  for (const DeviceRecord& device : run.devices) {
    if (run.command != RunKind::graph) print_winners(run, device);
  }
  if (std::ranges::count(run.devices, "replay", &DeviceRecord::backend) == 0)
    print_results(run, outcome.known_failures);
  if (outcome.is_saved) {
    print_line(fmt::format("{}: {}", run.complete ? "Results" : "Incomplete results", run.file.string()));
  } else {
    print_line(fmt::format("{} keeps the results of an earlier run{}", run.file.string(),
                           outcome.journal.empty() ? ""
                                                   : "; those of this one are in " +
                                                         outcome.journal.string() + ", for --resume"));
  }
  for (const DeviceRecord& device : run.devices) {
    if (const std::optional<std::string> warning = clock_warning(device)) print_warning(*warning);
  }
  print_list(run.problems, print_warning);
  if (run.shard)
    print_line(fmt::format("This is shard {} of {}; `fuselab merge` judges whether everything was checked",
                           run.shard->index, run.shard->count));
  if (outcome.comparison) {
    print_line("\nBeside " + outcome.baseline->file.string());
    for (const std::string& warning : outcome.comparison->warnings) print_warning(warning);
    print_line(comparison_text(*outcome.comparison, false));
  }
  return outcome.exit;
}

}  // namespace fuselab
