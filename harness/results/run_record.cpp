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

StoredFile::StoredFile(const Path& file, const std::function<bool(const Result&)>& is_wanted)
    : root_(JsonNode::parse(read_file(file), file, "results",
                            [&, folder = folder_of(file)](const JsonNode& node) {
                              if (first_fault_) return;
                              try {
                                results_.push_back(from_json<Result>(node, folder));
                                if (is_wanted && !is_wanted(results_.back())) results_.pop_back();
                              } catch (const InputError&) {
                                first_fault_ = std::current_exception();
                              }
                            })) {}

RunRecord StoredFile::take_run() {
  if (!has_format(root_, kResultsFormat)) root_.fail("this is not a results file of fuselab");
  root_.require_version(kResultsVersion);
  root_.at("run");
  auto run = from_json<RunRecord>(root_, folder_of(root_.file()));
  if (!root_.at("results").elements().empty()) root_.at("results").fail("every result is an object");
  if (first_fault_) std::rethrow_exception(first_fault_);
  run.file = root_.file();
  run.results = std::move(results_);
  for (const Result& result : run.results) {
    if (std::ranges::count(run.devices, result.device, &DeviceRecord::id) == 0)
      root_.at("devices").fail(
          fmt::format("the file lists no device {}, which {} names", result.device, result.id));
  }
  return run;
}

void save_run(const RunRecord& run) {
  const Path folder = folder_of(run.file);
  Json head{{"format", kResultsFormat}, {"version", kResultsVersion}};
  head.update(to_json(run, folder));
  const std::string text = document_text(head);
  write_file_in_parts(run.file, [&](const TextSink& put) {
    put(text.substr(0, text.rfind("\n}")) + ",\n  \"results\": [");
    for (const Result& result : run.results)
      put((&result == &run.results.front() ? "\n    " : ",\n    ") + json_text(to_json(result, folder)));
    put("\n  ]\n}\n");
  });
}

}  // namespace fuselab
