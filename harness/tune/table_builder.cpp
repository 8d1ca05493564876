#include "harness/tune/table_builder.h"

#include "harness/device/compile/source_hash.h"
#include "harness/spec/case_reader.h"
#include "harness/spec/config.h"

namespace fuselab {
namespace {

void keep_latest(auto& latest, const Timestamp& when, const auto& value) {
  if (when >= latest.first) latest = {when, value};
}

// Those among which the variant's kernel would be on this machine.
Kernels kernels_here(const TableEntry& entry, const VariantRecord& variant) {
  Operators own;
  if (std::error_code ignored; !variant.manifest.empty()) {
    if (!std::filesystem::exists(variant.manifest, ignored)) return {};
    if (!variant.operator_file.empty()) own = {&load_operator(variant.operator_file)};
    return {std::make_shared<Manifest>(read_manifest(JsonNode::load(variant.manifest), own))};
  }
  const Operator* op = find_builtin_operator(entry.c.op());
  Kernels kernels = op != nullptr ? load_builtin_manifests(*op) : Kernels{};
  std::erase_if(kernels, [&](const auto& kernel) {
    return kernel->name != variant.kernel || name_of(kernel->backend) != entry.backend;
  });
  return kernels;
}

}  // namespace

void TableBuilder::note(const std::string& device, const std::string& op, const VariantRecord& variant,
                        const Timestamp& when) {
  keep_latest(sources_[{device, op, variant.kernel}], when, variant.source_hash);
}

void TableBuilder::enter(TableEntry entry) {
  Contenders& contenders = cases_[{entry.device, entry.driver, entry.case_id}];
  const auto [position, is_new] =
      contenders.position_of.try_emplace(entry.best.key(), contenders.entries.size());
  if (is_new) {
    contenders.entries.push_back(std::move(entry));
  } else if (entry.measured >= contenders.entries[position->second].measured) {
    contenders.entries[position->second] = std::move(entry);
  }
}

void TableBuilder::enter(TableFailure failure) {
  TableFailure& known =
      failures_[{failure.device, failure.op, failure.variant.key(), failure.variant.source_hash}];
  if (failure.measured >= known.measured) known = std::move(failure);
}

void TableBuilder::add(RunRecord run) {
  for (Result& result : run.results) {
    const DeviceRecord& device = run.device_of(result);
    const VariantRecord& variant = result.variant;
    if (result.status == Status::skipped || device.backend == "replay" || result.c.op() == "graph") continue;
    keep_latest(drivers_[device.key], run.started, device.driver);
    note(device.key, result.c.op(), variant, run.started);
    if (!result.passing()) {
      enter(TableFailure{device.key,
                         result.c.op(),
                         {variant.kernel, variant.parameters, variant.source_hash},
                         result.case_id,
                         run.started});
      continue;
    }
    Contenders& contenders = cases_[{device.key, device.driver, result.case_id}];
    contenders.timed += result.timing ? 1 : 0;
    if (result.is_default && result.timing && result.probes > 0)
      keep_latest(contenders.latest_default, run.started, variant);
    if (!may_win(run, result) || run.command == RunKind::graph) continue;
    const Timing& timing = result.timing.value();
    enter(TableEntry{
        device.key,
        device.backend,
        device.driver,
        device.emulated || timing.counted(),
        result.case_id,
        std::move(result.c),
        variant,
        {.unit = timing.unit, .median = timing.median, .threads = timing.threads, .share = timing.share},
        0,
        run.started});
  }
}

void TableBuilder::add(Table table) {
  for (TableEntry& entry : table.entries) {
    keep_latest(drivers_[entry.device], entry.measured, entry.driver);
    note(entry.device, entry.c.op(), entry.best, entry.measured);
    enter(std::move(entry));
  }
  for (TableFailure& failure : table.failures) {
    note(failure.device, failure.op, failure.variant, failure.measured);
    enter(std::move(failure));
  }
}

// Nothing if this machine cannot tell.
std::optional<bool> TableBuilder::is_todays_source(const TableEntry& entry, const VariantRecord& variant) {
  const auto [known, is_new] = is_todays_.try_emplace(
      {entry.backend, entry.c.op(), variant.kernel, variant.manifest, variant.source_hash});
  if (!is_new) return known->second;
  std::string cause = variant.manifest.empty() ? "it is no built-in kernel here"
                                               : variant.manifest.string() + " is not there";
  try {
    for (const auto& kernel : kernels_here(entry, variant)) {
      Json c = entry.c.json();
      c.erase("inputs");
      const std::optional<Variant> today = variant_of(variant, *kernel);
      return known->second =
                 today && source_hash(*today, read_cases(JsonNode::of(c, entry.case_id), {kernel->op}).at(0),
                                      "") == variant.source_hash;
    }
  } catch (const InputError&) {
    // It could be read when it was measured.
    return known->second = false;
  } catch (const DeviceError& error) {
    cause = error.what();
  }
  warnings_.insert(
      fmt::format("cannot tell whether the source of {} has changed: {}", variant.kernel, cause));
  return std::nullopt;
}

bool TableBuilder::is_current(const TableEntry& entry, const VariantRecord& variant) {
  if (const std::optional<bool> is_todays = is_todays_source(entry, variant)) return *is_todays;
  const std::string& latest = sources_[{entry.device, entry.c.op(), variant.kernel}].second;
  // A mark from an earlier merge stays, unless this machine has the very source that was measured.
  return (latest.empty() || latest == variant.source_hash) &&
         (&variant != &entry.best || entry.stale_source.empty());
}

// With this source at any time, or since then with the source that has replaced it.
bool TableBuilder::has_failed(const TableEntry& entry, const VariantRecord& variant) {
  std::array<std::string, 4> key{entry.device, entry.c.op(), variant.key(), ""};
  for (auto next = failures_.lower_bound(key);
       next != failures_.end() && std::equal(key.begin(), key.end() - 1, next->first.begin()); ++next) {
    const TableFailure& failure = next->second;
    if (failure.variant.source_hash == variant.source_hash ||
        (failure.measured >= entry.measured && !is_current(entry, variant)))
      return true;
  }
  return false;
}

std::optional<TableEntry> TableBuilder::winner_of(Contenders& contenders) {
  std::vector<TableEntry>& entries = contenders.entries;
  if (entries.empty()) return std::nullopt;
  const std::string lost = fmt::format("{} on {} gets no entry: its variants have failed elsewhere",
                                       entries.front().case_id, entries.front().device);
  std::erase_if(entries, [&](const TableEntry& entry) { return has_failed(entry, entry.best); });
  if (entries.empty()) {
    warnings_.insert(lost);
    return std::nullopt;
  }
  // An older source cannot win against the current one.
  TableEntry& winner = *std::ranges::min_element(entries, {}, [&](const TableEntry& entry) {
    return std::pair(!is_current(entry, entry.best), entry.timing.rank());
  });
  winner.stale_source =
      is_current(winner, winner.best) ? "" : fmt::format("the source of {} has changed", winner.best.kernel);
  const std::string& driver = drivers_.at(winner.device).second;
  winner.stale_driver = driver == winner.driver ? "" : "the driver is now " + driver;
  if (winner.variants_timed == 0) winner.variants_timed = contenders.timed;
  if (!winner.default_variant) winner.default_variant = contenders.latest_default.second;
  if (const auto& variant = winner.default_variant;
      variant &&
      (has_failed(winner, *variant) || (winner.stale_source.empty() && !is_current(winner, *variant))))
    winner.default_variant.reset();
  return std::move(winner);
}

Table TableBuilder::build() {
  Table table;
  for (auto& [key, contenders] : cases_) {
    if (std::optional<TableEntry> winner = winner_of(contenders)) table.entries.push_back(std::move(*winner));
  }
  for (const auto& [key, failure] : failures_) table.failures.push_back(failure);
  return table;
}

}  // namespace fuselab
