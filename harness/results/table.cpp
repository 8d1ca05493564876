#include "harness/results/table.h"

#include <nlohmann/json.hpp>

#include "harness/results/case_json.h"
#include "harness/results/results_file.h"

namespace fuselab {
namespace {

constexpr std::int64_t kLargestCount = 1LL << 53;

struct Contender {
  JsonNode result;
  JsonNode device;
  std::string started;
  std::size_t order = 0;
  bool failed = false;
  std::optional<Timing> timing;
};

// The device's key, its driver and the case; then the variant's id.
using Contenders = std::map<std::array<std::string, 3>, std::map<std::string, Contender>>;

JsonNode load_results(const Path& file) {
  JsonNode root = JsonNode::load(file, kAnySize);
  const std::optional<JsonNode> format = root.is_object() ? root.find("format") : std::nullopt;
  if (!format || !format->is_string() || format->text() != kResultsFormat)
    root.fail("this is not a results file of fuselab");
  root.require_version(kResultsVersion);
  return root;
}

std::optional<Timing> timing_of(const JsonNode& result) {
  const std::optional<JsonNode> node = result.find("timing");
  if (!node) return std::nullopt;
  Timing timing;
  timing.counted = node->at("unit").one_of({"ns", "instructions"}, "unit") == 1;
  timing.median = node->at("median").whole(1, kLargestCount);
  if (const std::optional<JsonNode> threads = node->find("threads"))
    timing.threads = threads->whole(1, kLargestCount);
  return timing;
}

void add_run(const JsonNode& root, Contenders& contenders, std::size_t& order) {
  const std::string started = root.at("run").at("started").text();
  std::map<std::string, JsonNode> devices;
  for (const JsonNode& device : root.at("devices").elements())
    devices.emplace(device.at("id").text(), device);
  for (const JsonNode& result : root.at("results").elements()) {
    const auto device = devices.find(result.at("device").text());
    if (device == devices.end()) result.at("device").fail("the file lists no such device");
    const auto status = static_cast<Status>(result.at("status").one_of(status_names(), "status"));
    const Contender contender{
        result,  device->second,     started,
        order++, is_failure(status), status == Status::pass ? timing_of(result) : std::nullopt};
    // A later check that passed takes nothing from an earlier timing; one that failed does.
    if (!contender.timing && !contender.failed) continue;
    auto& variants = contenders[{device->second.at("key").text(), device->second.at("driver").text(),
                                 result.at("case_id").text()}];
    const auto [entry, is_new] = variants.try_emplace(result.at("id").text(), contender);
    Contender& known = entry->second;
    if (!is_new && (known.started < started || (known.started == started && !known.failed)))
      known = contender;
  }
}

Json entry_json(const Contender& winner, std::size_t timed) {
  Json entry{{"device", winner.device.at("key").json()},
             {"driver", winner.device.at("driver").json()},
             {"emulated", winner.device.at("emulated").flag()}};
  for (const char* key : {"case_id", "case", "kernel", "source_hash", "parameters", "allowances"}) {
    if (const std::optional<JsonNode> value = winner.result.find(key)) entry[key] = value->json();
  }
  for (const char* key : {"unit", "median", "share_of_copy_rate"}) {
    if (const std::optional<JsonNode> value = winner.result.at("timing").find(key))
      entry["timing"][key] = value->json();
  }
  entry["variants_timed"] = timed;
  entry["measured"] = winner.started;
  return entry;
}

}  // namespace

TuningTable build_table(const std::vector<Path>& results_files) {
  TuningTable table;
  Contenders contenders;
  std::size_t order = 0;
  for (const Path& file : results_files) {
    const JsonNode root = load_results(file);
    if (!root.at("run").at("complete").flag()) table.incomplete.push_back(file);
    add_run(root, contenders, order);
  }
  Json entries = Json::array();
  for (const auto& [key, variants] : contenders) {
    std::vector<const Contender*> timed;
    for (const auto& [id, contender] : variants) {
      if (contender.timing) timed.push_back(&contender);
    }
    // A tie goes to the earlier variant, and so to the kernel's default.
    const auto rank = [](const Contender* contender) {
      return std::pair(contender->timing->standing(), contender->order);
    };
    if (!timed.empty())
      entries.push_back(entry_json(**std::ranges::min_element(timed, {}, rank), timed.size()));
  }
  table.entries = entries.size();
  table.text = document_text({{"format", "fuselab-table"}, {"version", 1}, {"entries", entries}});
  return table;
}

}  // namespace fuselab
