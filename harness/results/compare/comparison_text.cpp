#include "harness/results/compare/comparison_text.h"

#include <fmt/format.h>

#include "harness/results/compare/sections.h"
#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

constexpr std::size_t kMostRows = 25;

Json remarks_json(const std::vector<Remark>& remarks) {
  Json list = Json::array();
  for (const Remark& remark : remarks) {
    list.push_back({{"id", remark.id}, {"device", remark.device}});
    if (!remark.detail.empty()) list.back()["detail"] = remark.detail;
  }
  return list;
}

Json cause_json(const FailureCause& cause) {
  const Fault& fault = cause.results.front()->fault.value();
  Names ids;
  for (const Result* result : cause.results) ids.push_back(result->id);
  return {{"device", cause.device},
          {"ids", ids},
          {"kind", name_of(fault.kind)},
          {"message", fault.message},
          {"case", fault.smallest ? fault.smallest->json() : Json()},
          {"new", !cause.is_old},
          {"first_failing_commit", cause.first_failing_commit},
          {"last_passing_commit", cause.last_passing_commit},
          {"reproduce", published_command(fault)}};
}

std::string cause_text(const FailureCause& cause) {
  const Result& first = *cause.results.front();
  return fmt::format(
      "{} failing{}: {} on {}{}\n  {} ({}): {}\n", cause.is_old ? "still" : "newly",
      cause.first_failing_commit.empty() ? "" : " since " + short_commit(cause.first_failing_commit),
      first.id, cause.device,
      cause.results.size() > 1 ? fmt::format(", and {} more in the same way", cause.results.size() - 1) : "",
      name_of(first.status), name_of(first.fault.value().kind), first.fault->headline().substr(0, 200));
}

}  // namespace

std::string comparison_text(const RunComparison& comparison, bool all) {
  const std::size_t most = all ? SIZE_MAX : kMostRows;
  std::string text;
  for (const FailureCause& cause :
       std::span(comparison.causes).first(std::min(most, comparison.causes.size())))
    text += cause_text(cause) + "\n";
  for (const Section& section : comparison_sections(comparison, most, all))
    text += section.title + "\n" + table_text(section.rows, "  ") + "\n";
  for (const auto& [device, drift] : comparison.drifts) {
    text += fmt::format(
        "On {}, a change counts from {:.3g}%. It is from the expected time: the base's, corrected by the "
        "calibration "
        "loops and by {:+.1f}% that unchanged kernels share.\n",
        device, 100 * comparison.threshold, 100 * (drift - 1));
  }
  Names counts = speed_counts(comparison);
  for (const bool is_old : {false, true}) {
    if (const std::int64_t count = failing_count(comparison, is_old); count > 0)
      counts.push_back(fmt::format("{} {} failing", count, is_old ? "still" : "newly"));
  }
  std::ranges::copy(case_counts(comparison), std::back_inserter(counts));
  // In a terminal, the last line is the one that is seen.
  return text + fmt::format("{}: {}", verdict_text(comparison), join(counts, ", "));
}

std::string comparison_json(const RunComparison& comparison) {
  Json results = Json::array();
  for (const TimedPair& pair : comparison.timed) {
    const Timing& now = pair.after->timing.value();
    const Ratio& ratio = pair.deciding_ratio();
    results.push_back({{"id", pair.id},
                       {"device", pair.device},
                       {"verdict", name_of(pair.speed)},
                       {"ratio", rounded(ratio.value)},
                       {"interval", {rounded(ratio.low), rounded(ratio.high)}},
                       {"pooled", pair.pooled.has_value()},
                       {"unit", name_of(now.unit)},
                       {"base", std::llround(pair.base_cost())},
                       {"expected", std::llround(static_cast<double>(now.median) / pair.ratio.value)},
                       {"new", now.median},
                       {"measured_ratio", rounded(static_cast<double>(now.median) / pair.base_cost())}});
    if (pair.id != pair.after->id)
      results.back()["variants"] = {pair.before->variant_id(), pair.after->variant_id()};
    if (pair.history) results.back()["history"] = pair.history->levels.size();
    if (!pair.reason.empty()) results.back()["reason"] = pair.reason;
  }
  Json causes = Json::array();
  for (const FailureCause& cause : comparison.causes) causes.push_back(cause_json(cause));
  return document_text({{"format", "fuselab-comparison"},
                        {"version", 1},
                        {"regression", comparison.is_regression()},
                        {"base_commit", comparison.before->commit},
                        {"new_commit", comparison.after->commit},
                        {"threshold", comparison.threshold},
                        {"warnings", comparison.warnings},
                        {"drift", comparison.drifts},
                        {"new_failures", remarks_json(comparison.new_failures)},
                        {"causes", causes},
                        {"vanished_cases", remarks_json(comparison.vanished_cases)},
                        {"not_compared", remarks_json(comparison.not_compared)},
                        {"vanished_variants", remarks_json(comparison.vanished_variants)},
                        {"grown_errors", remarks_json(comparison.grown_errors)},
                        {"results", results}});
}

}  // namespace fuselab
