#include "harness/tune/table.h"

#include "harness/device/compile/source_hash.h"
#include "harness/spec/case_reader.h"
#include "harness/spec/config.h"
#include "harness/spec/shape_condition.h"

namespace fuselab {
namespace {

constexpr std::int64_t kTableVersion = 1;

}  // namespace

void TableEntry::validate() try {
  if (backend.empty()) backend = device.find("neon:") != std::string::npos ? "neon" : "opencl";
  emulated |= timing.counted();
  if (shape().empty()) throw std::invalid_argument("the case's id has no shape");
  // A condition ends up in users' programs, so it may hold nothing but arithmetic.
  condition_of(*this, best);
  if (default_variant) condition_of(*this, *default_variant);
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

CaseKey key_of_case(const std::string& case_id) {
  const Shape shape = shape_in_id(case_id);
  const std::string part = "/" + shape_text(shape);
  const std::size_t at = (case_id + "/").find(part + "/");
  return fuselab_table::detail::key_of(
      at == std::string::npos ? case_id : std::string(case_id).erase(at, part.size()), shape);
}

Term condition_of(const TableEntry& entry, const VariantRecord& variant) {
  Shape own = entry.key().extents;
  // Stored conditions had no limit on their length at first.
  const bool is_usable = !variant.valid_for.empty() && variant.valid_for.size() <= kLongestExpression;
  Term condition =
      Expression(is_usable ? variant.valid_for : "0", "valid_for", condition_scope(own.size())).tree();
  own.push_back(0);
  // NaN is no truth here, though it is one inside an expression.
  if (!condition.is_truth())
    condition =
        ShapeFormula::of(condition, [](const Symbol& name) { return ShapeFormula(name, {}); }).holds().term;
  for (std::size_t index = entry.shape().size(); index < own.size(); ++index) {
    if (condition.mentions(
            [&](const Symbol& name) { return name.kind == Symbol::Kind::variable && name.index == index; }))
      continue;
    const ShapeFormula is_same("==",
                               {{{Symbol::Kind::variable, index}, Range{}}, static_cast<double>(own[index])});
    condition = {&operation_named("&&", 2), {}, {is_same.term, condition}};
  }
  return condition;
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

bool LoadedVariant::has_source(const std::string& hash) const {
  return variant && source_hash(*variant, c, "") == hash;
}

std::optional<LoadedVariant> VariantLoader::load(const TableEntry& entry, const VariantRecord& variant) {
  Kernels& kernels = kernels_[{variant.manifest, entry.c.op()}];
  if (std::error_code ignored; kernels.empty() && std::filesystem::exists(variant.manifest, ignored)) {
    Operators own;
    if (!variant.operator_file.empty()) own = {&load_operator(variant.operator_file)};
    kernels = {std::make_shared<Manifest>(read_manifest(JsonNode::load(variant.manifest), own))};
  } else if (kernels.empty() && variant.manifest.empty()) {
    if (const Operator* op = find_builtin_operator(entry.c.op())) kernels = load_builtin_manifests(*op);
  }
  for (const auto& kernel : kernels) {
    if (variant.manifest.empty() &&
        (kernel->name != variant.kernel || name_of(kernel->backend) != entry.backend))
      continue;
    Json c = entry.c.json();
    c.erase("inputs");
    return LoadedVariant{kernel, variant_of(variant, *kernel),
                         read_cases(JsonNode::of(c, entry.case_id), {kernel->op}).at(0)};
  }
  return std::nullopt;
}

}  // namespace fuselab
