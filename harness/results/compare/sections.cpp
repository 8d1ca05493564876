#include "harness/results/compare/sections.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

// Without the columns that are empty in every row.
void add_section(std::vector<Section>& sections, Section section, std::vector<Names> rows, std::size_t most) {
  if (rows.empty()) return;
  section.title +=
      fmt::format(" ({}{})", rows.size() > most ? fmt::format("the first {} of ", most) : "", rows.size());
  rows.resize(std::min(rows.size(), most));
  std::ranges::move(rows, std::back_inserter(section.rows));
  for (std::size_t column = section.rows.front().size(); column-- > 0;) {
    if (std::ranges::any_of(std::span(section.rows).subspan(1),
                            [&](const Names& row) { return !row[column].empty(); }))
      continue;
    for (Names& row : section.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }
  sections.push_back(std::move(section));
}

// The change is from the expected time, which is the base's on the machine as it now is. From the base's own,
// the row would not add up.
Names timed_row(const TimedPair& pair, const std::string& device) {
  const Timing& timing = pair.after->timing.value();
  const auto cost = [&](double value) {
    return cost_text(value, timing.counted()) + (timing.counted() ? " instructions" : "");
  };
  const std::string winners =
      pair.before->key() == pair.after->key()
          ? ""
          : fmt::format(" ({}, was {})", pair.after->variant_id(), pair.before->variant_id());
  const Ratio& sure = pair.deciding_ratio();
  const std::string interval = change_text(sure.low) + " to " + change_text(sure.high);
  const auto now = static_cast<double>(timing.median);
  return {pair.id + winners,
          device,
          cost(pair.base_cost()),
          timing.counted() ? "" : cost(now / pair.ratio.value),
          cost(now),
          change_text(pair.ratio.value),
          timing.counted() ? ""
          : pair.pooled    ? fmt::format("the whole kernel is at {} ({})", change_text(sure.value), interval)
                           : interval,
          pair.reason};
}

}  // namespace

std::string change_text(double ratio) {
  const double percent = 100 * (ratio - 1);
  // One more instruction in a million must not read as no change.
  return std::abs(percent) < 1 ? fmt::format("{:+.1g}%", percent) : fmt::format("{:+.0f}%", percent);
}

std::vector<Section> comparison_sections(const RunComparison& comparison, std::size_t most, bool all) {
  std::vector<Section> sections;
  const auto device = [&](const std::string& key) {
    const std::vector<DeviceRecord>& devices = comparison.after->devices;
    return devices.size() == 1 && devices.front().key == key ? "" : key;
  };
  const auto add_remarks = [&](const char* title, const std::vector<Remark>& remarks, bool is_decisive) {
    std::vector<Names> rows;
    rows.reserve(remarks.size());
    for (const Remark& remark : remarks)
      rows.push_back({remark.id, device(remark.device), remark.detail.substr(0, 200)});
    add_section(sections, {title, {{"id", "device", ""}}, is_decisive}, rows, most);
  };
  const auto add_timed = [&](Speed speed) {
    std::vector<Names> rows;
    for (const TimedPair& pair : comparison.timed) {
      if (pair.speed == speed) rows.push_back(timed_row(pair, device(pair.device)));
    }
    const Names heading{"id", "device", "base", "expected", "new", "change", "interval", "reason"};
    add_section(sections, {std::string(name_of(speed)), {heading}, speed == Speed::slower}, rows, most);
  };
  add_remarks("vanished cases", comparison.vanished_cases, true);
  add_remarks("not compared", comparison.not_compared, true);
  for (const Speed speed : {Speed::slower, Speed::acknowledged, Speed::faster}) add_timed(speed);
  add_remarks("numerical error grew", comparison.grown_errors, false);
  add_remarks("vanished variants", comparison.vanished_variants, false);
  if (!all) return sections;
  for (const Speed speed : {Speed::inconclusive, Speed::same}) add_timed(speed);
  return sections;
}

std::string_view verdict_text(const RunComparison& comparison) {
  if (comparison.is_regression()) return "Regression";
  return comparison.exit() == Exit::passed ? "No regression" : "No verdict";
}

Names speed_counts(const RunComparison& comparison) {
  std::map<Speed, std::size_t> counts;
  for (const TimedPair& pair : comparison.timed) ++counts[pair.speed];
  Names texts;
  for (const auto& [speed, count] : counts) texts.push_back(fmt::format("{} {}", count, name_of(speed)));
  if (texts.empty())
    texts.emplace_back(comparison.matched > 0
                           ? "no variant is timed in both runs"
                           : "nothing was compared, since the runs have no result in common");
  return texts;
}

Names case_counts(const RunComparison& comparison) {
  Names counts;
  if (!comparison.vanished_cases.empty())
    counts.push_back(counted(std::ssize(comparison.vanished_cases), "vanished case"));
  if (!comparison.not_compared.empty())
    counts.push_back(counted(std::ssize(comparison.not_compared), "case") + " not compared");
  return counts;
}

std::int64_t failing_count(const RunComparison& comparison, bool is_old) {
  std::int64_t count = 0;
  for (const FailureCause& cause : comparison.causes)
    count += cause.is_old == is_old ? std::ssize(cause.results) : 0;
  return count;
}

}  // namespace fuselab
