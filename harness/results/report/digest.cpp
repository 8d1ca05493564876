#include "harness/results/report/digest.h"

#include "harness/results/winners.h"
#include "harness/spec/case_json.h"

namespace fuselab {

extern const std::string_view kPageTemplate;
extern const std::string_view kPageStyle;
extern const std::string_view kChartScript;
extern const std::string_view kWidgetsScript;
extern const std::string_view kViewsScript;
extern const std::string_view kAppScript;

namespace {

Json checked_json(const Result& result) {
  Json object{{"variant", result.variant_id()},
              {"kernel", result.variant.kernel},
              {"status", name_of(result.status)},
              {"bound", result.error.bound_used},
              {"ulp", result.error.max_ulp}};
  if (result.status == Status::pass) return object;
  object["kind"] = name_of(result.fault.value().kind);
  object["lines"] = result.fault->lines();
  if (result.known_failure) object["known"] = *result.known_failure;
  return object;
}

Json timed_json(const Result& result) {
  Json object{{"variant", result.variant_id()},
              {"kernel", result.variant.kernel},
              {"status", name_of(result.status)},
              {"parameters", result.variant.parameters}};
  if (result.timing) object.update({{"cost", result.timing->median}, {"share", result.timing->share}});
  return object;
}

}  // namespace

void Digest::add(const RunRecord& run, std::size_t position) {
  const Moment moment{run.started, position};
  runs_[moment] = {{"file", run.file.filename()},  {"started", run.started.text()},
                   {"commit", run.commit},         {"command", name_of(run.command)},
                   {"complete", run.complete},     {"problems", run.problems},
                   {"results", run.results.size()}};
  std::map<std::pair<std::string, std::string>, std::vector<const Result*>> by_case;
  for (const Result& result : run.results) by_case[{result.device, result.case_id}].push_back(&result);
  std::map<std::pair<std::string, std::string>, const Result*> winners;
  for (const Result* winner : winners_of(run)) winners[{winner->device, winner->case_id}] = winner;

  for (const auto& [where, results] : by_case) {
    const DeviceRecord& device = run.device_of(*results.front());
    const Result* winner = winners[where];
    CaseDigest& c = cases_[{
        device.key, winner != nullptr ? winner->timing.value().counted() : device.emulated, where.second}];
    const auto keep = [&, &own = results](Newest& newest) {
      if (moment < newest.run) return;
      newest = {moment, {}};
      for (const Result* result : own) newest.results.push_back(*result);
    };
    keep(c.checked);
    if (winner == nullptr) continue;
    keep(c.timed);
    const std::size_t variant =
        variant_numbers_.try_emplace(winner->variant_id(), variant_numbers_.size()).first->second;
    c.history[moment] = {Level::of(winner->timing.value()), variant};
  }
}

Json Digest::case_json(const CaseKey& key, const CaseDigest& c,
                       const std::map<Moment, std::size_t>& run_numbers) const {
  const auto& [device, counted, id] = key;
  Json object{{"id", id},
              {"device", device},
              {"counted", counted},
              {"op", c.checked.results.front().c.op()},
              {"dtype", c.checked.results.front().c.dtype()},
              {"run", run_numbers.at(c.checked.run)}};
  for (const char* list : {"checked", "timed", "runs", "costs", "winners", "steps"})
    object[list] = Json::array();
  for (const Result& result : c.checked.results) object["checked"].push_back(checked_json(result));
  for (const Result& result : c.timed.results) object["timed"].push_back(timed_json(result));
  std::vector<Level> levels;
  for (const auto& [moment, best] : c.history) {
    object["runs"].push_back(run_numbers.at(moment));
    object["costs"].push_back(std::llround(best.level.cost));
    object["winners"].push_back(best.variant);
    levels.push_back(best.level);
  }
  for (const Step& step : find_steps(levels))
    object["steps"].push_back({{"at", step.position}, {"ratio", rounded(step.ratio)}});
  return object;
}

Json Digest::json() const {
  Json data{{"runs", Json::array()}, {"cases", Json::array()}};
  std::map<Moment, std::size_t> run_numbers;
  for (const auto& [moment, run] : runs_) {
    run_numbers.emplace(moment, run_numbers.size());
    data["runs"].push_back(run);
  }
  for (const auto& [key, c] : cases_) data["cases"].push_back(case_json(key, c, run_numbers));
  Names variants(variant_numbers_.size());
  for (const auto& [name, number] : variant_numbers_) variants[number] = name;
  data["variants"] = variants;
  return data;
}

std::string report_page(const Digest& digest) {
  // With no '<' in it, users' text cannot end the script element that holds it.
  std::string data;
  for (const char character : json_text(digest.json()))
    data += character == '<' ? "\\u003c" : std::string(1, character);
  // From the last placeholder to the first, so that none is looked for in what has been put in.
  const std::array<std::pair<std::string_view, std::string>, 4> parts{
      {{"{{app}}", std::string(kWidgetsScript).append(kViewsScript).append(kAppScript)},
       {"{{chart}}", std::string(kChartScript)},
       {"{{data}}", data},
       {"{{style}}", std::string(kPageStyle)}}};
  std::string page(kPageTemplate);
  for (const auto& [placeholder, text] : parts)
    page.replace(kPageTemplate.find(placeholder), placeholder.size(), text);
  return page;
}

}  // namespace fuselab
