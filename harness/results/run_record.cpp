#include "harness/results/run_record.h"

#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

Json members_besides(const JsonNode& object, const Names& known) {
  Json others = Json::object();
  for (const auto& [key, value] : object.members()) {
    if (!contains(known, to_lower(key))) others[key] = value.json();
  }
  return others;
}

DeviceRecord read_device(const JsonNode& node) {
  DeviceRecord device{node.at("id").text(), node.at("key").text(),  node.text_or("backend"),
                      node.text_or("name"), node.text_or("driver"), node.flag_or("emulated", false)};
  if (const std::optional<JsonNode> rate = node.find("copy_rate")) {
    device.copy_rate = rate->at("value").number() / (device.emulated ? 1 : 1e9);
    device.copy_bytes = rate->find("buffer_bytes") ? rate->at("buffer_bytes").whole(1, 1LL << 50) : 0;
  }
  device.details = members_besides(node, {"id", "key", "backend", "name", "driver", "emulated", "copy_rate"});
  return device;
}

Json device_json(const DeviceRecord& device) {
  Json object{{"id", device.id},     {"key", device.key},       {"backend", device.backend},
              {"name", device.name}, {"driver", device.driver}, {"emulated", device.emulated}};
  object.update(device.details);
  if (device.copy_rate > 0) {
    object["copy_rate"] = {{"unit", device.emulated ? "bytes/instruction" : "bytes/s"},
                           {"value", rounded(device.copy_rate * (device.emulated ? 1 : 1e9))}};
    if (device.copy_bytes > 0) object["copy_rate"]["buffer_bytes"] = device.copy_bytes;
  }
  return object;
}

}  // namespace

bool has_format(const JsonNode& root, std::string_view format) {
  const std::optional<JsonNode> stated = root.is_object() ? root.find("format") : std::nullopt;
  return stated && stated->is_string() && stated->text() == format;
}

RunRecord read_run(const JsonNode& root) {
  if (!has_format(root, kResultsFormat)) root.fail("this is not a results file of fuselab");
  root.require_version(kResultsVersion);
  const JsonNode about = root.at("run");
  RunRecord run;
  run.file = root.file();
  run.command = about.at("command").text();
  run.started = about.at("started").text();
  run.seed = about.find("seed") ? about.at("seed").whole(0, 1LL << 53) : 1;
  run.complete = about.at("complete").flag();
  run.commit = about.text_or("commit");
  run.seconds = about.number_or("seconds", 0);
  for (const JsonNode& config : about.elements_of("configs")) run.configs.push_back(config.text());
  for (const JsonNode& problem : about.elements_of("problems")) run.problems.push_back(problem.text());
  run.details = members_besides(
      about, {"command", "started", "seed", "complete", "commit", "seconds", "configs", "problems"});
  run.sections = members_besides(root, {"format", "version", "run", "devices", "results"});
  for (const JsonNode& device : root.at("devices").elements()) run.devices.push_back(read_device(device));
  for (const JsonNode& node : root.at("results").elements()) {
    const Result& result = run.results.emplace_back(read_result(node));
    if (std::ranges::count(run.devices, result.device, &DeviceRecord::id) == 0)
      node.at("device").fail("the file lists no such device");
  }
  return run;
}

RunRecord load_run(const Path& file) { return read_run(JsonNode::load(file, kAnySize)); }

std::string run_text(const RunRecord& run) {
  Json about{{"command", run.command},   {"started", run.started},          {"seed", run.seed},
             {"complete", run.complete}, {"seconds", rounded(run.seconds)}, {"fuselab", FUSELAB_VERSION},
             {"configs", run.configs}};
  if (!run.commit.empty()) about["commit"] = run.commit;
  if (!run.problems.empty()) about["problems"] = run.problems;
  about.update(run.details);
  Json head{
      {"format", kResultsFormat}, {"version", kResultsVersion}, {"run", about}, {"devices", Json::array()}};
  for (const DeviceRecord& device : run.devices) head["devices"].push_back(device_json(device));
  head.update(run.sections);
  // The results are text already, and go in before the closing brace.
  std::string text = document_text(head);
  text.replace(text.rfind("\n}"), std::string::npos, ",\n  \"results\": [");
  for (const Result& result : run.results)
    text.append(&result == &run.results.front() ? "\n    " : ",\n    ").append(result.text);
  text += "\n  ]\n}\n";
  return text;
}

std::vector<const Result*> winners_of(const RunRecord& run) {
  const bool are_marked = run.command == "tune";
  std::vector<const Result*> winners;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> position_of;
  for (const Result& result : run.results) {
    if (!result.timing || (are_marked && !result.is_winner)) continue;
    const auto [position, is_new] = position_of.try_emplace({result.device, result.case_id}, winners.size());
    const Result*& winner = is_new ? winners.emplace_back(&result) : winners[position->second];
    if (result.timing->standing() < winner->timing->standing()) winner = &result;
  }
  return winners;
}

}  // namespace fuselab
