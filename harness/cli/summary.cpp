#include "harness/cli/summary.h"

#include <fmt/format.h>

#include "harness/cli/console.h"

namespace fuselab {
namespace {

using Group = std::vector<const Result*>;

// In the order in which each key first comes up; a result with no key is left out.
std::vector<Group> grouped(const std::deque<Result>& results,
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

std::string gain_text(const JsonNode& tuning, bool counted) {
  const std::string verdict = tuning.text_or("verdict");
  if (verdict == "default") return "the default is the fastest";
  if (verdict == "no_default") return "the default did not pass";
  std::string gain = fmt::format("{:.2f}x", tuning.at("gain").number());
  const std::vector<JsonNode> interval = tuning.at("interval").elements();
  if (!counted) gain += fmt::format(" ({:.2f} to {:.2f})", interval.at(0).number(), interval.at(1).number());
  if (verdict == "faster") return gain;
  return fmt::format("{}, so the default stays; the best other: {}",
                     verdict == "noisy" ? "too noisy to tell" : "a tie", gain);
}

void print_winners(const RunRecord& run, const DeviceRecord& device) {
  std::vector<Names> rows{{"case", "best variant", device.emulated ? "instructions" : "time",
                           device.emulated ? "per element" : "GB/s", "of copy"}};
  if (run.command == "tune")
    rows.front().insert(rows.front().end(), {"tried", "gain over the default (95% interval)"});
  for (const Result* best : winners_of(run)) {
    if (best->device != device.id) continue;
    const Timing& timing = best->timing.value();
    const auto cost = static_cast<double>(timing.median);
    const JsonNode whole = JsonNode::of(best->json(), run.file);
    Names& row = rows.emplace_back(Names{
        best->case_id, best->variant(), cost_text(cost, timing.counted),
        timing.counted ? fmt::format("{:.2f}", cost / static_cast<double>(timing.elements))
                       : fmt::format("{:.1f}", whole.at("timing").number_or("bytes_per_second", 0) / 1e9),
        fmt::format("{:.0f}%", 100 * timing.share)});
    if (const std::optional<JsonNode> tuning = whole.find("tuning"))
      row.insert(row.end(),
                 {fmt::format("{} of {}", tuning->at("evaluated").number(), tuning->at("space").number()),
                  gain_text(*tuning, timing.counted)});
    if (const std::optional<JsonNode> choice = whole.find("table"))
      row.push_back(choice->text_or("match") + (choice->find("stale") ? ", stale" : ""));
  }
  if (rows.size() == 1) return;
  if (rows[1].size() > rows.front().size()) rows.front().emplace_back("table entry");
  print_line();
  const std::string copy = device.copy_rate == 0
                               ? ""
                               : fmt::format("; a copy moves {:.1f} {}", device.copy_rate,
                                             device.emulated ? "bytes an instruction" : "GB/s");
  print_line(device.emulated ? fmt::format("{}: counts under emulation, not times{}", device.id, copy)
                             : fmt::format("{}: {}, cold caches{}", device.id, device.name, copy));
  print_table(rows, "  ");
}

void print_durations(const RunRecord& run) {
  std::map<std::string, double> seconds;
  for (const DeviceRecord& device : run.devices) {
    for (const auto& [stage, spent] : JsonNode::of(device.details, run.file).members_of("seconds"))
      seconds[stage] += spent.number();
  }
  Names parts;
  for (const auto& [stage, spent] : seconds) parts.push_back(fmt::format("{} {:.1f}", stage, spent));
  print_line(fmt::format("{:.1f} s{}{}", run.seconds, parts.empty() ? "" : ": ", join(parts, ", ")));
  if (const double budget = JsonNode::of(run.details, run.file).number_or("budget", kInfinity);
      run.seconds > 1.1 * budget)
    print_line(fmt::format(
        "That is over the budget of {} s: each case needs a winner that has passed the whole gate", budget));
}

void print_failure(const Group& group) {
  const Result& first = *group.front();
  const std::string more =
      group.size() > 1 ? fmt::format(", and {} more in the same way", group.size() - 1) : "";
  print_line();
  if (first.known_failure)
    return print_line(
        fmt::format("KNOWN FAILURE {} on {}{}: {}", first.id, first.device, more, *first.known_failure));
  print_line(fmt::format("{} ({}) {} on {}{}", to_upper(name_of(first.status)), first.fault_kind, first.id,
                         first.device, more));
  for (const std::string& line : first.fault_lines) print_line("  " + line);
}

std::string of_kernel(const Result& result) {
  return fmt::format("of {} on {}", result.kernel, result.device);
}

std::optional<std::string> skipped_or_untimed(const Result& result) {
  if (!result.timing_refused.empty())
    return of_kernel(result) + " not timed: the device reported impossible times";
  if (result.status != Status::skipped) return std::nullopt;
  return of_kernel(result) + " skipped: " + result.fault_message.substr(0, result.fault_message.find('\n'));
}

std::optional<std::string> checks_left_out(const Result& result) {
  if (result.left_out.empty()) return std::nullopt;
  return of_kernel(result) + ": " + join(result.left_out, "; ");
}

void print_now_passing(const RunRecord& run, const KnownFailure& known) {
  const auto passing = [&](const Result& result) {
    return result.status == Status::pass && known.covers(result.id, run.device_of(result))
               ? std::optional<std::string>("")
               : std::nullopt;
  };
  for (const Group& group : grouped(run.results, passing)) {
    print_line(fmt::format("NOW PASSES: the known failure '{}' ({}) covers {} that passed, such as {} on {}",
                           known.id, known.reason, counted(std::ssize(group), "variant"), group.front()->id,
                           group.front()->device));
  }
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

void print_summary(const RunRecord& run, const std::vector<KnownFailure>& known) {
  for (const DeviceRecord& device : run.devices) {
    if (run.command != "graph") print_winners(run, device);
  }
  const auto failure = [](const Result& result) {
    return is_failure(result.status) ? std::optional(result.fault_signature) : std::nullopt;
  };
  for (const Group& group : grouped(run.results, failure)) print_failure(group);
  print_line();
  for (const auto note_of : {skipped_or_untimed, checks_left_out}) {
    for (const Group& group : grouped(run.results, note_of))
      print_line(counted(std::ssize(group), "variant") + " " + note_of(*group.front()).value_or(""));
  }
  for (const KnownFailure& entry : known) print_now_passing(run, entry);
  if (run.command == "tune") print_durations(run);
  Group all;
  for (const Result& result : run.results) all.push_back(&result);
  print_line(tally(all));
}

}  // namespace fuselab
