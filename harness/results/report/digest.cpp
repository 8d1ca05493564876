#include "harness/results/report/digest.h"

#include "harness/results/winners.h"
#include "harness/spec/case_json.h"

namespace fuselab {

extern const std::string_view kPageTemplate;
extern const std::string_view kPageStyle;
extern const std::string_view kChartScript;
extern const std::string_view kWidgetsScript;
extern const std::string_view kGateViewsScript;
extern const std::string_view kSpeedViewsScript;
extern const std::string_view kAppScript;

namespace {

// Equal texts get the same number.
std::size_t number_among(std::map<std::string, std::size_t>& known, const std::string& text) {
  return known.try_emplace(text, known.size()).first->second;
}

Names in_order(const std::map<std::string, std::size_t>& numbers) {
  Names texts(numbers.size());
  for (const auto& [text, number] : numbers) texts[number] = text;
  return texts;
}

Json run_json(const RunRecord& run) {
  std::map<std::string, std::size_t> counts{{"passed", 0}, {"failed", 0}, {"known", 0}, {"skipped", 0}};
  for (const Result& result : run.results)
    ++counts[result.passing()             ? "passed"
             : !is_failure(result.status) ? "skipped"
             : result.known_failure       ? "known"
                                          : "failed"];
  Json object{{"file", run.file.filename()},  {"started", run.started.text()},   {"commit", run.commit},
              {"repository", run.repository}, {"command", name_of(run.command)}, {"complete", run.complete},
              {"problems", run.problems}};
  object.update(counts);
  return object;
}

std::string model_name(const RunRecord& run) {
  return run.configs.empty() ? "" : Path(run.configs.front()).filename();
}

Json model_json(const RunRecord& run) {
  Names failed;
  for (const Result& result : run.results) {
    // A verdict on a fusion or an output ends in its name.
    if (is_failure(result.status))
      failed.push_back(result.node.empty() ? result.case_id.substr(result.case_id.find('/', 6) + 1)
                                           : result.node);
  }
  return {{"name", model_name(run)},
          {"device", run.devices.front().key},
          {"counted", run.devices.front().emulated},
          {"nodes", run.graph.value("nodes", Json::array())},
          {"failed", failed}};
}

Json checked_json(const Result& result) {
  Json object{{"variant", result.variant_id()},
              {"kernel", result.variant.kernel},
              {"status", name_of(result.status)},
              {"bound", result.error.bound_used},
              {"ulp", result.error.max_ulp}};
  if (result.status == Status::pass) return object;
  object["kind"] = name_of(result.fault.value().kind);
  object["lines"] = published_lines(*result.fault);
  object["map"] = result.fault->map;
  object["command"] = published_command(*result.fault);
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

// What many results share is in the page once, and they refer to it by number.
struct Digest::Numbers {
  std::map<Moment, std::size_t> runs;
  std::map<std::string, std::size_t> causes;
  std::map<std::string, std::size_t> checks;
};

void Digest::add(const RunRecord& run, std::size_t position) {
  const Moment moment{run.started, position};
  runs_[moment] = run_json(run);
  for (const DeviceRecord& device : run.devices) {
    const Work work{device.key, run.command, run.configs};
    if (run.complete && run.problems.empty() && !run.shard)
      last_complete_[work] = std::max(last_complete_[work], moment);
    if (run.command == RunKind::graph && run.graph.is_object() && moment >= models_[work].first)
      models_[work] = {moment, model_json(run)};
  }
  add_cases(run, moment);
}

void Digest::add_cases(const RunRecord& run, const Moment& moment) {
  std::map<std::pair<std::string, std::string>, ResultGroup> by_case;
  for (const Result& result : run.results) by_case[{result.device, result.case_id}].push_back(&result);
  std::map<std::pair<std::string, std::string>, const Result*> winners;
  for (const Result* winner : winners_of(run)) winners[{winner->device, winner->case_id}] = winner;

  for (const auto& [where, results] : by_case) {
    const DeviceRecord& device = run.device_of(*results.front());
    const Result* winner = winners[where];
    // A model's node runs one variant on one input, which must not replace what the whole gate found for its
    // case.
    const std::string id = (results.front()->node.empty() ? "" : model_name(run) + ": ") + where.second;
    CaseDigest& c =
        cases_[{device.key, winner != nullptr ? winner->timing.value().counted() : device.emulated, id}];
    const auto keep = [&, &own = results](Newest& newest) {
      if (moment < newest.run) return;
      newest = {moment, {}, {device.key, run.command, run.configs}};
      for (const Result* result : own) newest.results.push_back(*result);
    };
    keep(c.checked);
    for (const Result* result : results) {
      c.onsets[result->key()].add(moment, *result);
      if (is_failure(result->status)) ++c.failures[moment];
    }
    if (winner == nullptr) continue;
    keep(c.timed);
    c.history[moment] = {Level::of(winner->timing.value()),
                         number_among(variant_numbers_, winner->variant_id())};
  }
}

Json Digest::case_json(const CaseKey& key, const CaseDigest& c, Numbers& numbers) const {
  const auto& [device, counted, id] = key;
  Json object{{"id", id},
              {"device", device},
              {"counted", counted},
              {"op", c.checked.results.front().c.op()},
              {"dtype", c.checked.results.front().c.dtype()},
              {"run", numbers.runs.at(c.checked.run)}};
  if (const auto last = last_complete_.find(c.checked.work);
      last != last_complete_.end() && last->second > c.checked.run)
    object["dropped"] = true;
  for (const char* list : {"checked", "timed", "runs", "costs", "winners", "steps", "failures"})
    object[list] = Json::array();
  for (const Result& result : c.checked.results) {
    Json& entry = object["checked"].emplace_back(checked_json(result));
    if (const Json checks = to_json(result, {}).value("checked", Json()); !checks.is_null())
      entry["checks"] = number_among(numbers.checks, json_text(checks));
    if (!is_failure(result.status)) continue;
    const FailureOnset& onset = c.onsets.at(result.key());
    entry["cause"] = number_among(numbers.causes, device + "\n" + result.fault_signature());
    entry["since"] = numbers.runs.at(onset.first_failure().value_or(c.checked.run));
    if (onset.last_pass()) entry["lastPass"] = numbers.runs.at(*onset.last_pass());
  }
  for (const Result& result : c.timed.results) object["timed"].push_back(timed_json(result));
  for (const auto& [moment, count] : c.failures)
    object["failures"].push_back({numbers.runs.at(moment), count});
  std::vector<Level> levels;
  for (const auto& [moment, best] : c.history) {
    object["runs"].push_back(numbers.runs.at(moment));
    object["costs"].push_back(std::llround(best.level.cost));
    object["winners"].push_back(best.variant);
    levels.push_back(best.level);
  }
  for (const Step& step : find_steps(levels))
    object["steps"].push_back({{"at", step.position}, {"ratio", rounded(step.ratio)}});
  return object;
}

Json Digest::json() const {
  Json data;
  for (const char* list : {"runs", "cases", "models", "checks"}) data[list] = Json::array();
  Numbers numbers;
  for (const auto& [moment, run] : runs_) {
    numbers.runs.emplace(moment, numbers.runs.size());
    data["runs"].push_back(run);
  }
  for (const auto& [key, c] : cases_) data["cases"].push_back(case_json(key, c, numbers));
  for (const auto& [work, model] : models_)
    data["models"].emplace_back(model.second)["run"] = numbers.runs.at(model.first);
  for (const std::string& checks : in_order(numbers.checks)) data["checks"].push_back(Json::parse(checks));
  data["variants"] = in_order(variant_numbers_);
  return data;
}

std::string report_page(const Digest& digest) {
  // With no '<' in it, users' text cannot end the script element that holds it.
  std::string data;
  for (const char character : json_text(digest.json()))
    data += character == '<' ? "\\u003c" : std::string(1, character);
  // From the last placeholder to the first, so that none is looked for in what has been put in.
  const std::array<std::pair<std::string_view, std::string>, 4> parts{
      {{"{{app}}",
        std::string(kWidgetsScript).append(kGateViewsScript).append(kSpeedViewsScript).append(kAppScript)},
       {"{{chart}}", std::string(kChartScript)},
       {"{{data}}", data},
       {"{{style}}", std::string(kPageStyle)}}};
  std::string page(kPageTemplate);
  for (const auto& [placeholder, text] : parts)
    page.replace(kPageTemplate.find(placeholder), placeholder.size(), text);
  return page;
}

}  // namespace fuselab
