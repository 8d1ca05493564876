#include "harness/tune/table.h"

namespace fuselab {
namespace {

constexpr std::int64_t kTableVersion = 1;

}  // namespace

void TableEntry::validate() try {
  if (backend.empty()) backend = device.find("neon:") != std::string::npos ? "neon" : "opencl";
  emulated |= timing.counted();
  const std::size_t rank = shape().size();
  if (rank == 0) throw std::invalid_argument("the case's id has no shape");
  // A condition ends up in users' programs, so it may hold nothing but arithmetic.
  condition_of(best, rank);
  if (default_variant) condition_of(*default_variant, rank);
} catch (const InputError& error) {
  throw std::invalid_argument(error.what());
}

FailedVariants Table::failed_variants() const {
  FailedVariants failed;
  for (const TableFailure& failure : failures) failed.add(failure.device, failure.op, failure.variant);
  return failed;
}

Table read_table(const JsonNode& root) {
  if (has_format(root, kResultsFormat)) root.fail("these are results; `fuselab table` makes a table of them");
  if (!has_format(root, kTableFormat)) root.fail("this is not a tuning table of fuselab");
  root.require_version(kTableVersion);
  return from_json<Table>(root, folder_of(root.file()));
}

std::string table_json(const Table& table, const Path& file) {
  Json document{{"format", kTableFormat}, {"version", kTableVersion}};
  document.update(to_json(table, folder_of(file)));
  return document_text(document);
}

std::string table_csv(const Table& table) {
  std::string text = csv_line({"device", "driver", "emulated", "case", "kernel", "parameters", "source_hash",
                               "median", "unit", "measured", "stale", "allowances", "features", "valid_for"});
  for (const TableEntry& entry : table.entries) {
    const VariantRecord& best = entry.best;
    text += csv_line({entry.device, entry.driver, entry.emulated ? "true" : "false", entry.case_id,
                      best.kernel, best.parameters_text(), best.source_hash,
                      std::to_string(entry.timing.median), name_of(entry.timing.unit), entry.measured.text(),
                      entry.staleness(), best.allowances.empty() ? "" : json_text(best.allowances),
                      join(best.features, " "), best.valid_for});
  }
  return text;
}

std::string kind_of_case(const std::string& case_id, const Shape& shape) {
  const std::string part = "/" + shape_text(shape);
  const std::size_t at = (case_id + "/").find(part + "/");
  return at == std::string::npos ? case_id : std::string(case_id).erase(at, part.size());
}

Expression condition_of(const VariantRecord& variant, std::size_t rank) {
  Names extents;
  while (extents.size() < rank) extents.push_back(fmt::format("s{}", extents.size()));
  // Stored conditions had no limit on their length at first.
  const bool is_usable = !variant.valid_for.empty() && variant.valid_for.size() <= kLongestExpression;
  return {is_usable ? variant.valid_for : "0", "valid_for", Scope(extents)};
}

std::optional<Variant> variant_of(const VariantRecord& record, const Manifest& kernel) {
  if (kernel.name != record.kernel || kernel.parameters.size() != record.parameters.size())
    return std::nullopt;
  Variant variant{&kernel, {}};
  for (const Parameter& parameter : kernel.parameters) {
    const Json value = record.parameters.value(parameter.name, Json());
    if (!value.is_string() && !value.is_number()) return std::nullopt;
    variant.values.push_back(value.is_string() ? name_value(value.get<std::string>()) : value.get<double>());
  }
  return variant;
}

}  // namespace fuselab
