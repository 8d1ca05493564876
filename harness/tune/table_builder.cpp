#include "harness/tune/table_builder.h"

#include <fmt/format.h>

#include "harness/spec/manifest.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

Json picked(const Json& object, std::initializer_list<const char*> keys) {
  Json part = Json::object();
  for (const char* key : keys) {
    if (object.contains(key)) part[key] = object[key];
  }
  return part;
}

Json variant_json(const Json& result) {
  return picked(result,
                {"kernel", "source_hash", "manifest", "features", "parameters", "valid_for", "allowances"});
}

std::string parameters_of(const Result& result) {
  const std::string variant = result.variant();
  const std::size_t slash = variant.find('/');
  return slash == std::string::npos ? "" : variant.substr(slash + 1);
}

// Empty where this machine does not have the kernel.
std::string todays_hash(const TableEntry& entry, const TableVariant& variant) {
  try {
    if (!variant.manifest.empty()) return read_manifest(JsonNode::load(variant.manifest)).hash;
  } catch (const InputError&) {
    return "";
  }
  for (const Operator* op : all_operators()) {
    if (op->info().name != entry.op) continue;
    for (const auto& kernel : load_builtin_manifests(*op)) {
      if (kernel->name == variant.kernel && name_of(kernel->backend) == entry.backend) return kernel->hash;
    }
  }
  return "";
}

}  // namespace

void TableBuilder::note(const std::string& device, const std::string& driver, const Contender& contender) {
  const auto keep_latest = [&](Latest& latest, const std::string& value) {
    if (contender.when >= latest.first) latest = {contender.when, value};
  };
  keep_latest(drivers_[device], driver);
  keep_latest(sources_[{device, contender.op, contender.kernel}], contender.source_hash);
}

void TableBuilder::enter(Contest& contest, const std::string& parameters, Contender contender) {
  contender.order = count_++;
  const auto [known, is_new] = contest.variants.try_emplace(contender.kernel + "/" + parameters, contender);
  if (known->second.when < contender.when ||
      (!is_new && known->second.when == contender.when && known->second.timing))
    known->second = std::move(contender);
}

void TableBuilder::add(RunRecord added) {
  const RunRecord& run = runs_.emplace_back(std::move(added));
  for (const Result& result : run.results) {
    const DeviceRecord& device = run.device_of(result);
    if (result.status == Status::skipped || device.backend == "replay") continue;
    Contender contender{&run,        &result,      {}, result.op, result.kernel, result.source_hash,
                        run.started, result.timing};
    note(device.key, device.driver, contender);
    Contest& contest = contests_[{device.key, device.driver, result.case_id}];
    contest.timed += result.timing ? 1 : 0;
    if (result.is_default && run.started >= contest.latest_default.first)
      contest.latest_default = {run.started,
                                result.status == Status::pass && result.probes > 0 ? &result : nullptr};
    // A later check that passed takes nothing from an earlier timing; one that failed does.
    const bool is_gated = result.timing && (run.command == "run" || result.is_winner);
    if (is_gated || is_failure(result.status)) enter(contest, parameters_of(result), std::move(contender));
  }
}

void TableBuilder::add(const Table& table) {
  for (const TableEntry& entry : table) {
    const Contender contender{nullptr,        nullptr,           entry,
                              entry.op,       entry.best.kernel, entry.best.source_hash,
                              entry.measured, entry.timing};
    note(entry.device, entry.driver, contender);
    enter(contests_[{entry.device, entry.driver, entry.case_id}], entry.best.parameters_text(), contender);
  }
}

TableEntry TableBuilder::entry_of(const Contender& winner, const Contest& contest) {
  if (winner.entry) return *winner.entry;
  const DeviceRecord& device = winner.run->device_of(*winner.result);
  const Json result = winner.result->json();
  Json entry{{"device", device.key},
             {"backend", device.backend},
             {"driver", device.driver},
             {"emulated", device.emulated},
             {"case_id", winner.result->case_id}};
  entry.update(picked(result, {"case"}));
  entry.update(variant_json(result));
  entry["timing"] =
      picked(result.value("timing", Json()), {"unit", "median", "threads", "share_of_copy_rate"});
  entry["variants_timed"] = contest.timed;
  entry["measured"] = winner.when;
  if (contest.latest_default.second != nullptr)
    entry["default"] = variant_json(contest.latest_default.second->json());
  return read_table_entry(
      JsonNode::of(std::move(entry), fmt::format("{}: {}", winner.run->file.string(), winner.result->id)));
}

std::string TableBuilder::staleness(const TableEntry& entry, const TableVariant& variant) {
  const auto [today, is_new] =
      todays_sources_.try_emplace({entry.backend, entry.op, variant.kernel, variant.manifest});
  if (is_new) today->second = todays_hash(entry, variant);
  const std::string& current =
      !today->second.empty() ? today->second : sources_[{entry.device, entry.op, variant.kernel}].second;
  if (current.empty() || current == variant.source_hash) return "";
  return fmt::format("the source of {} has changed", variant.kernel);
}

Table TableBuilder::build() {
  Table table;
  for (const auto& [key, contest] : contests_) {
    // An older source cannot win against the current one. A tie goes to the earlier variant, and so to the
    // default.
    const auto rank = [&, &device = key[0]](const Contender& contender) {
      return std::tuple(sources_.at({device, contender.op, contender.kernel}).second != contender.source_hash,
                        contender.timing.value().standing(), contender.order);
    };
    const Contender* winner = nullptr;
    for (const auto& [variant, contender] : contest.variants) {
      if (contender.timing && (winner == nullptr || rank(contender) < rank(*winner))) winner = &contender;
    }
    if (winner == nullptr) continue;
    TableEntry& entry = table.emplace_back(entry_of(*winner, contest));
    // A mark from an earlier merge stays, unless this machine has the very source that was measured.
    const std::string marked = std::exchange(entry.stale_source, staleness(entry, entry.best));
    if (entry.stale_source.empty() &&
        todays_sources_.at({entry.backend, entry.op, entry.best.kernel, entry.best.manifest}).empty())
      entry.stale_source = marked;
    if (const std::string& driver = drivers_.at(entry.device).second; driver != entry.driver)
      entry.stale_driver = "the driver is now " + driver;
    if (!entry.fallback) continue;
    const auto fallback =
        contest.variants.find(entry.fallback->kernel + "/" + entry.fallback->parameters_text());
    if (!staleness(entry, *entry.fallback).empty() ||
        (fallback != contest.variants.end() && !fallback->second.timing &&
         contest.latest_default.second == nullptr)) {
      entry.fallback.reset();
      entry.json.erase("default");
    }
  }
  return table;
}

}  // namespace fuselab
