#include "harness/tune/lookup.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

// The values need not be among the config's lists.
std::optional<Variant> variant_of(const TableVariant& named, const std::vector<Variant>& usable) {
  const auto found =
      std::ranges::find(usable, named.kernel, [](const Variant& variant) { return variant.kernel->name; });
  if (found == usable.end() || found->values.size() != named.parameters.size()) return std::nullopt;
  Variant variant{found->kernel, {}};
  for (const Parameter& parameter : variant.kernel->parameters) {
    const auto stated =
        std::ranges::find(named.parameters, parameter.name, &std::pair<std::string, std::string>::first);
    if (stated == named.parameters.end()) return std::nullopt;
    variant.values.push_back(is_identifier(stated->second) ? name_value(stated->second)
                                                           : std::atof(stated->second.c_str()));
  }
  return variant;
}

}  // namespace

Json TableChoice::json() const {
  Json object{{"match", match}};
  if (match == "nearest") object["from"] = from;
  if (!stale.empty()) object["stale"] = stale;
  return object;
}

TableLookup::TableLookup(const Table& table, const DeviceRecord& device) : driver_(device.driver) {
  for (const TableEntry& entry : table) {
    if (entry.device == device.key && entry.backend == device.backend && entry.emulated == device.emulated)
      by_kind_[entry.kind].push_back(&entry);
  }
}

std::optional<TableChoice> TableLookup::choose(const PlannedCase& planned,
                                               const std::vector<Variant>& usable) const {
  if (usable.empty()) return std::nullopt;
  TableChoice choice{usable.front(), "default"};
  const auto found = by_kind_.find(kind_of_case(planned.id, planned.c.shape));
  if (found == by_kind_.end()) return choice;
  std::tuple<bool, bool, double> best_rank{true, true, kInfinity};
  for (const TableEntry* entry : found->second) {
    const bool is_exact = entry->case_id == planned.id;
    const std::optional<Variant> variant = variant_of(entry->best, usable);
    if (!variant || !claims(*variant, planned.c)) {
      if (is_exact && choice.match != "exact")
        choice.stale = fmt::format("no kernel here has the variant {}/{}", entry->best.kernel,
                                   entry->best.parameters_text());
      continue;
    }
    const std::string stale = variant->kernel->hash != entry->best.source_hash
                                  ? fmt::format("the source of {} has changed", entry->best.kernel)
                              : entry->driver != driver_
                                  ? fmt::format("the driver was {}, and is now {}", entry->driver, driver_)
                                  : "";
    const std::tuple rank(!is_exact, !stale.empty(), shape_distance(entry->shape, planned.c.shape));
    if (std::get<2>(rank) == kInfinity || rank >= best_rank) continue;
    best_rank = rank;
    choice = {*variant, is_exact ? "exact" : "nearest", entry->case_id,
              stale.empty() && !is_exact ? choice.stale : stale};
  }
  return choice;
}

}  // namespace fuselab
