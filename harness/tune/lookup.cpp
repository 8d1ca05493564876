#include "harness/tune/lookup.h"

#include <deque>

#include "harness/device/compile/source_hash.h"

namespace fuselab {
namespace {

// The entry's variant, if one of the usable kernels has it and claims the case.
std::optional<Variant> usable_variant(const TableEntry& entry, const Case& c,
                                      const std::vector<Variant>& usable) {
  const auto found = std::ranges::find(usable, entry.best.kernel,
                                       [](const Variant& variant) { return variant.kernel->name; });
  std::optional<Variant> variant =
      found != usable.end() ? variant_of(entry.best, *found->kernel) : std::nullopt;
  if (variant) variant->cpu = found->cpu;
  return variant && claims(*variant, c) ? variant : std::nullopt;
}

bool is_valid_for(const TableEntry& entry, const CaseKey& key) {
  const CaseKey own = entry.key();
  if (own.extents.size() != key.extents.size()) return false;
  Shape values = key.extents;
  values.push_back(own.quantization != key.quantization ? 1 : 0);
  const auto value = [&](const Symbol& symbol) { return static_cast<double>(values[symbol.index]); };
  return std::abs(condition_of(entry, entry.best).evaluate(value)) > 0;
}

}  // namespace

TableLookup::TableLookup(const Table& table, const DeviceRecord& device)
    : device_(device), failed_(table.failed_variants()) {
  for (const TableEntry& entry : table.entries) {
    if (entry.device == device.key && entry.backend == device.backend && entry.emulated == device.emulated)
      by_kind_[entry.key().kind].push_back(&entry);
  }
}

bool TableLookup::has_failed(const Variant& variant, const Case& c, const std::string& cxx) const {
  if (failed_.empty()) return false;
  VariantRecord record = record_of(variant);
  record.source_hash = source_hash(variant, c, cxx);
  return failed_.has(device_.key, c.op->info().name, record);
}

std::optional<TableChoice> TableLookup::choose(const PlannedCase& planned, const std::vector<Variant>& usable,
                                               const std::string& cxx) const {
  namespace header = fuselab_table::detail;
  const CaseKey key = key_of_case(planned.id);
  const auto found = by_kind_.find(key.kind);
  std::deque<header::Entry> offered;
  std::vector<header::Offer> offers;
  std::vector<TableChoice> choices;
  std::string missing;
  for (const TableEntry* entry : found != by_kind_.end() ? found->second : std::vector<const TableEntry*>{}) {
    const bool is_exact = entry->case_id == planned.id;
    const std::optional<Variant> variant = usable_variant(*entry, planned.c, usable);
    if (!variant && is_exact)
      missing = fmt::format("no kernel here has the variant {}/{}", entry->best.kernel,
                            entry->best.parameters_text());
    if (!variant || (!is_exact && !is_valid_for(*entry, key)) || has_failed(*variant, planned.c, cxx))
      continue;
    const std::string stale =
        source_hash(*variant, planned.c, cxx) != entry->best.source_hash
            ? fmt::format("the source of {} has changed", entry->best.kernel)
        : entry->driver != device_.driver
            ? fmt::format("the driver was {}, and is now {}", entry->driver, device_.driver)
            : "";
    choices.push_back(
        {*variant, {is_exact ? Match::exact : Match::nearest, is_exact ? "" : entry->case_id, stale}});
    // Whatever is chosen here goes through the gate, so all allowances are accepted, and a changed source is
    // only stale.
    header::Entry& added = offered.emplace_back();
    added.key = entry->key();
    offers.push_back({&added, &added.best, !stale.empty(), false, !is_exact});
  }
  if (const header::Offer* best =
          header::best_offer(offers, key.extents, [](const header::Offer&) { return true; })) {
    TableChoice& choice = choices[best - offers.data()];
    if (choice.table.stale.empty() && choice.table.match == Match::nearest) choice.table.stale = missing;
    return choice;
  }
  const auto first = std::ranges::find_if(
      usable, [&](const Variant& variant) { return !has_failed(variant, planned.c, cxx); });
  if (first == usable.end()) return std::nullopt;
  return TableChoice{*first, {.stale = missing}};
}

}  // namespace fuselab
