#include "harness/tune/table_builder.h"

#include <ranges>

#include "harness/spec/shape_condition.h"
#include "harness/tune/set_cover.h"

namespace fuselab {
namespace {

void keep_latest(auto& latest, const Timestamp& when, const auto& value) {
  if (when >= latest.first) latest = {when, value};
}

// Equal where the variant has the same build and the same probes, as far as the case's size does not matter.
std::string build_key(const TableEntry& entry) {
  Names parts{entry.device, entry.driver, entry.best.key()};
  for (const char* key : {"op", "function", "dtype", "dtypes", "activation", "range", "tolerance"})
    parts.push_back(json_text(entry.c.json().value(key, Json())));
  return join(parts, "\n");
}

// What a table takes from the report on a model.
struct TunedModel {
  struct Entry {
    std::string name;
    std::string case_id;

    static void fields(auto& self, auto& io) {
      io("name", self.name);
      io("case_id", self.case_id);
    }
  };
  std::string name;
  std::vector<Entry> nodes;

  static void fields(auto& self, auto& io) {
    io("name", self.name);
    io("nodes", self.nodes);
  }
};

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
  if (run.command == RunKind::tune && run.graph.is_object()) {
    const auto model = from_json<TunedModel>(JsonNode::of(run.graph, run.file.string() + ": graph"), {});
    models_[model.name].clear();
    for (const auto& [node, case_id] : model.nodes) {
      if (!case_id.empty()) models_[model.name][node] = case_id;
    }
  }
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
    if (!result.timing || run.command == RunKind::graph) continue;
    const Timing& timing = result.timing.value();
    const bool is_gated = may_win(run, result) || result.probes > 0;
    TableEntry entry{
        device.key,
        device.backend,
        device.driver,
        device.emulated || timing.counted(),
        result.case_id,
        std::move(result.c),
        variant,
        {.unit = timing.unit, .median = timing.median, .threads = timing.threads, .share = timing.share},
        0,
        run.started};
    if (within_) contenders.runners_up.push_back(entry);
    if (within_ && is_gated) gated_.insert({{build_key(entry), variant.source_hash}, result.largest_tensor});
    if (may_win(run, result)) enter(std::move(entry));
  }
}

void TableBuilder::add(Table table) {
  for (auto& [name, nodes] : table.models) models_[name] = std::move(nodes);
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
    if (const std::optional<LoadedVariant> today = loader_.load(entry, variant))
      return known->second = today->has_source(variant.source_hash);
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
  return winner;
}

// The winner, and the variants that could take its place at little cost; the fastest first.
std::vector<TableEntry> TableBuilder::choices_beside(const TableEntry& winner, const Contenders& contenders) {
  std::map<std::string, TableEntry> latest;
  for (const TableEntry& entry : contenders.runners_up) {
    if (!gated_.contains({build_key(entry), entry.best.source_hash})) continue;
    TableEntry& known = latest[entry.best.key()];
    if (entry.measured >= known.measured) known = entry;
  }
  std::vector<TableEntry> choices{winner};
  for (auto& [key, entry] : latest) {
    const bool is_near = entry.timing.rank().first == winner.timing.rank().first &&
                         entry.timing.median <= (1 + within_.value()) * winner.timing.median;
    const bool asks_no_more =
        entry.best.allowances.empty() || entry.best.allowances == winner.best.allowances;
    if (!is_near || !asks_no_more || key == winner.best.key() || has_failed(entry, entry.best) ||
        !is_current(entry, entry.best))
      continue;
    TableEntry& choice = choices.emplace_back(winner);
    choice.best = std::move(entry.best);
    choice.timing = entry.timing;
    choice.stale_source.clear();
  }
  std::ranges::stable_sort(choices | std::views::drop(1), {},
                           [](const TableEntry& entry) { return entry.timing.median; });
  return choices;
}

void TableBuilder::keep_fewest_variants(std::vector<TableEntry>& entries) {
  std::vector<std::vector<TableEntry>> choices;
  std::vector<Names> keys;
  for (const TableEntry& entry : entries) {
    choices.push_back(choices_beside(entry, cases_.at({entry.device, entry.driver, entry.case_id})));
    std::ranges::transform(choices.back(), std::back_inserter(keys.emplace_back()), build_key);
  }
  const std::set<std::string> kept = fewest_that_cover(keys);
  for (std::size_t at = 0; at < entries.size(); ++at) {
    TableEntry& entry = entries[at];
    entry = *std::ranges::find_if(choices[at],
                                  [&](const TableEntry& choice) { return kept.contains(build_key(choice)); });
    // A search gives a condition only to the variants that it puts through the whole gate on the case.
    if (!entry.best.valid_for.empty() || is_todays_source(entry, entry.best) != true) continue;
    const LoadedVariant loaded = loader_.load(entry, entry.best).value();
    entry.best.valid_for = ShapeConditions(loaded.c).of(loaded.variant.value(),
                                                        gated_[{build_key(entry), entry.best.source_hash}]);
  }
}

Table TableBuilder::build() {
  Table table;
  for (auto& [key, contenders] : cases_) {
    if (std::optional<TableEntry> winner = winner_of(contenders)) table.entries.push_back(std::move(*winner));
  }
  if (within_) keep_fewest_variants(table.entries);
  for (const auto& [key, failure] : failures_) table.failures.push_back(failure);
  table.models = models_;
  return table;
}

std::int64_t count_variants(const Table& table) {
  std::set<std::string> builds;
  for (const TableEntry& entry : table.entries) builds.insert(build_key(entry));
  return std::ssize(builds);
}

}  // namespace fuselab
