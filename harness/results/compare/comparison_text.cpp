#include "harness/results/compare/comparison_text.h"

#include <fmt/format.h>

#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

// GitHub refuses a comment of over 65,536 characters.
constexpr std::size_t kMostRows = 25;
constexpr std::size_t kMostOpenRows = 5;
constexpr std::array<Speed, 4> kSpeeds{Speed::slower, Speed::faster, Speed::inconclusive, Speed::same};

// A titled table, whose first row is the heading.
struct Section {
  std::string title;
  std::vector<Names> rows;
};

void add_section(std::vector<Section>& sections, const std::string& title, Names heading,
                 std::vector<Names> rows, std::size_t most) {
  if (rows.empty() || most == 0) return;
  const std::string shown = rows.size() > most ? fmt::format("the first {} of ", most) : "";
  sections.push_back({fmt::format("{} ({}{})", title, shown, rows.size()), {std::move(heading)}});
  rows.resize(std::min(rows.size(), most));
  std::ranges::move(rows, std::back_inserter(sections.back().rows));
}

Names timed_row(const TimedPair& pair) {
  const bool counted = pair.after->timing.value().counted();
  const auto cost = [&](const Result* result) {
    return cost_text(static_cast<double>(result->timing.value().median), counted) +
           (counted ? " instructions" : "");
  };
  const std::string winners =
      pair.before->key() == pair.after->key()
          ? ""
          : fmt::format(" ({}, was {})", pair.after->variant_id(), pair.before->variant_id());
  return {pair.id + winners,
          pair.device,
          cost(pair.before),
          cost(pair.after),
          fmt::format("{:.3f}", pair.ratio.value),
          counted ? "exact"
                  : fmt::format("{:.2f} to {:.2f}{}", pair.ratio.low, pair.ratio.high,
                                pair.is_pooled ? ", of the whole kernel" : "")};
}

// Entities mean nothing to Markdown, to its tables, or to HTML. GitHub finds mentions and references
// after decoding them, so those are broken up.
std::string markdown_text(const std::string& text) {
  std::string safe;
  for (const char character : printable(valid_utf8(text))) {
    const bool is_special = std::string_view("\\`*_[]<>|&~!$#@:\n").find(character) != std::string_view::npos;
    const bool is_inner =
        character == '_' && !safe.empty() && std::isalnum(static_cast<unsigned char>(safe.back())) != 0;
    safe += is_special && !is_inner ? fmt::format("&#{};", int{character}) : std::string(1, character);
    if (character == '@' || character == '#') safe += "&#8288;";
  }
  return safe;
}

Json remarks_json(const std::vector<Remark>& remarks) {
  Json list = Json::array();
  for (const Remark& remark : remarks) {
    list.push_back({{"id", remark.id}, {"device", remark.device}});
    if (!remark.detail.empty()) list.back()["detail"] = remark.detail;
  }
  return list;
}

std::vector<Section> comparison_sections(const RunComparison& comparison, bool all) {
  const std::size_t most = all ? std::numeric_limits<std::size_t>::max() : kMostRows;
  std::vector<Section> sections;
  const auto add_remarks = [&](const char* title, const std::vector<Remark>& remarks) {
    std::vector<Names> rows;
    rows.reserve(remarks.size());
    for (const Remark& remark : remarks)
      rows.push_back({remark.id, remark.device, remark.detail.substr(0, 200)});
    add_section(sections, title, {"id", "device", ""}, rows, most);
  };
  const auto add_timed = [&](Speed speed, std::size_t shown) {
    std::vector<Names> rows;
    for (const TimedPair& pair : comparison.timed) {
      if (pair.speed == speed) rows.push_back(timed_row(pair));
    }
    add_section(sections, std::string(name_of(speed)), {"id", "device", "base", "new", "ratio", "interval"},
                rows, all ? most : shown);
  };
  add_remarks("newly failing", comparison.new_failures);
  add_remarks("vanished cases", comparison.vanished_cases);
  add_remarks("not compared", comparison.not_compared);
  add_timed(Speed::slower, most);
  add_timed(Speed::faster, most);
  add_remarks("numerical error grew", comparison.grown_errors);
  add_remarks("vanished variants", comparison.vanished_variants);
  add_timed(Speed::inconclusive, kMostOpenRows);
  add_timed(Speed::same, 0);
  return sections;
}

Names comparison_summary(const RunComparison& comparison) {
  Names counts;
  for (const Speed speed : kSpeeds) {
    if (const auto count = std::ranges::count(comparison.timed, speed, &TimedPair::speed); count > 0)
      counts.push_back(fmt::format("{} {}", count, name_of(speed)));
  }
  if (counts.empty())
    counts.emplace_back(comparison.matched > 0
                            ? "no variant is timed in both runs"
                            : "nothing was compared, since the runs have no result in common");
  if (!comparison.new_failures.empty())
    counts.push_back(fmt::format("{} newly failing", comparison.new_failures.size()));
  if (!comparison.vanished_cases.empty())
    counts.push_back(counted(std::ssize(comparison.vanished_cases), "vanished case"));
  if (!comparison.not_compared.empty())
    counts.push_back(counted(std::ssize(comparison.not_compared), "case") + " not compared");
  const char* verdict = comparison.is_regression()          ? "Regression"
                        : comparison.exit() == Exit::passed ? "No regression"
                                                            : "No verdict";
  Names lines{fmt::format("{}: {}", verdict, join(counts, ", "))};
  for (const auto& [device, drift] : comparison.drifts) {
    lines.push_back(
        fmt::format("On {}, a change counts from {:.3g}%. Ratios leave out the machine's drift: what its "
                    "yardsticks show, and {:+.1f}% that unchanged kernels share.",
                    device, 100 * comparison.threshold, 100 * (drift - 1)));
  }
  return lines;
}

}  // namespace

std::string comparison_text(const RunComparison& comparison, bool all) {
  std::string text;
  for (const Section& section : comparison_sections(comparison, all))
    text += section.title + "\n" + table_text(section.rows, "  ") + "\n";
  Names summary = comparison_summary(comparison);
  // In a terminal, the last line is the one that is seen.
  std::ranges::rotate(summary, summary.begin() + 1);
  return text + join(summary, "\n");
}

std::string comparison_markdown(const RunComparison& comparison, bool all) {
  const Names summary = comparison_summary(comparison);
  std::string text = "### fuselab: " + summary.front() + "\n";
  for (const std::string& warning : comparison.warnings)
    text += "\n> **Warning:** " + markdown_text(warning) + "\n";
  for (const Section& section : comparison_sections(comparison, all)) {
    text += fmt::format("\n**{}**\n\n", section.title);
    for (Names row : section.rows) {
      const bool is_heading = row == section.rows.front();
      std::ranges::transform(row, row.begin(), markdown_text);
      text += "| " + join(row, " | ") + " |\n";
      if (is_heading) text += "|" + join(Names(row.size(), "---"), "|") + "|\n";
    }
  }
  for (const std::string& line : std::span(summary).subspan(1)) text += "\n" + markdown_text(line) + "\n";
  return text;
}

std::string comparison_json(const RunComparison& comparison) {
  Json results = Json::array();
  for (const TimedPair& pair : comparison.timed) {
    const Timing& then = pair.before->timing.value();
    const Timing& now = pair.after->timing.value();
    results.push_back(
        {{"id", pair.id},
         {"device", pair.device},
         {"verdict", name_of(pair.speed)},
         {"ratio", rounded(pair.ratio.value)},
         {"interval", {rounded(pair.ratio.low), rounded(pair.ratio.high)}},
         {"pooled", pair.is_pooled},
         {"unit", name_of(now.unit)},
         {"base", then.median},
         {"new", now.median},
         {"measured_ratio", rounded(static_cast<double>(now.median) / static_cast<double>(then.median))}});
    if (pair.id != pair.after->id)
      results.back()["variants"] = {pair.before->variant_id(), pair.after->variant_id()};
  }
  return document_text({{"format", "fuselab-comparison"},
                        {"version", 1},
                        {"regression", comparison.is_regression()},
                        {"threshold", comparison.threshold},
                        {"warnings", comparison.warnings},
                        {"drift", comparison.drifts},
                        {"new_failures", remarks_json(comparison.new_failures)},
                        {"vanished_cases", remarks_json(comparison.vanished_cases)},
                        {"not_compared", remarks_json(comparison.not_compared)},
                        {"vanished_variants", remarks_json(comparison.vanished_variants)},
                        {"grown_errors", remarks_json(comparison.grown_errors)},
                        {"results", results}});
}

}  // namespace fuselab
