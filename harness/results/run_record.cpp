#include "harness/results/run_record.h"

namespace fuselab {
namespace {

constexpr std::int64_t kResultsVersion = 1;
constexpr std::int64_t kMostShards = 100000;

}  // namespace

void Shard::validate() const {
  if (index < 1 || index > count || count > kMostShards)
    throw std::invalid_argument(fmt::format("expected I/N, with I from 1 to N and N up to {}", kMostShards));
}

bool has_format(const JsonNode& root, std::string_view format) {
  const std::optional<JsonNode> stated = root.is_object() ? root.find("format") : std::nullopt;
  return stated && stated->is_string() && stated->text() == format;
}

RunRecord read_run(const JsonNode& root) {
  if (!has_format(root, kResultsFormat)) root.fail("this is not a results file of fuselab");
  root.require_version(kResultsVersion);
  root.at("run");
  const Path folder = folder_of(root.file());
  auto run = from_json<RunRecord>(root, folder);
  run.file = root.file();
  for (const JsonNode& node : root.at("results").elements()) {
    const Result& result = run.results.emplace_back(from_json<Result>(node, folder));
    if (std::ranges::count(run.devices, result.device, &DeviceRecord::id) == 0)
      node.at("device").fail("the file lists no such device");
  }
  return run;
}

RunRecord load_run(const Path& file) { return read_run(JsonNode::load(file, kAnySize)); }

void save_run(const RunRecord& run) {
  const Path folder = folder_of(run.file);
  Json head{{"format", kResultsFormat}, {"version", kResultsVersion}};
  head.update(to_json(run, folder));
  // As one Json, the results would take many times the memory of their text.
  std::string text = document_text(head);
  text.replace(text.rfind("\n}"), std::string::npos, ",\n  \"results\": [");
  for (const Result& result : run.results)
    text.append(&result == &run.results.front() ? "\n    " : ",\n    ")
        .append(json_text(to_json(result, folder)));
  text += "\n  ]\n}\n";
  write_file(run.file, text);
}

}  // namespace fuselab
