#include "harness/cli/table_plan.h"

#include <fmt/format.h>

#include "harness/cli/console.h"
#include "harness/gate/stages.h"

namespace fuselab {

JsonNode config_of_table(const Table& table, const Path& file) {
  if (table.empty()) throw InputError(file.string() + ": the table has no entries");
  std::set<std::string> kernels;
  Json cases = Json::array();
  for (const TableEntry& entry : table) {
    kernels.insert(entry.best.manifest.empty() ? "builtin" : entry.best.manifest);
    cases.push_back(entry.json.at("case"));
  }
  return JsonNode::of({{"kernels", kernels}, {"cases", cases}}, file);
}

Plan plan_of_table(Plan plan, const Table& table, const Device& device) {
  const TableLookup lookup(table, record_of(device));
  if (lookup.empty()) {
    const bool has_counts =
        std::ranges::any_of(table, [&](const TableEntry& entry) { return entry.emulated; });
    print_warning(fmt::format("the table has no entry for {}, so every case gets its default{}", device.key,
                              has_counts && !device.emulated()
                                  ? "; entries made from instruction counts never serve real hardware"
                                  : ""));
  }
  for (PlannedCase& planned : plan) {
    const std::optional<TableChoice> choice = lookup.choose(planned, usable_variants(planned, device));
    if (!choice) continue;
    if (!choice->stale.empty())
      print_warning(fmt::format("stale table entry for {} on {}: {}", planned.id, device.key, choice->stale));
    planned.variants = {choice->variant};
    planned.starts_with_default = false;
    planned.table_choice = choice->json().dump();
  }
  return plan;
}

}  // namespace fuselab
