#include "harness/tune/header.h"

#include <fmt/ranges.h>

#include "harness/spec/allowances.h"
#include "harness/spec/case_fields.h"

namespace fuselab {

extern const std::string_view kTableLookup;

namespace {

// Each source file has a list of its own. The first table is on it from the start, so that a lookup works
// even before main().
constexpr std::string_view kEntries = R"(
#ifndef FUSELAB_TABLE_{0}
#define FUSELAB_TABLE_{0}

namespace fuselab_table {{
inline namespace v4 {{
namespace detail {{
namespace table_{0} {{

{1}
static inline const Entries* entries() {{
  static const Entries all{{
      {2}
  }};
  return &all;
}}

}}  // namespace table_{0}
}}  // namespace detail

#ifndef FUSELAB_TABLE_LIST
#define FUSELAB_TABLE_LIST
static inline std::vector<const detail::Entries*>& included_tables() {{
  static std::vector<const detail::Entries*> tables{{detail::table_{0}::entries()}};
  return tables;
}}

// `device` is a device's key, and `kind` a case's id without its shape. Gives the variant tuned for this very
// shape; or else that of the nearest extents, if it is valid for these; or else the default.
static inline Choice lookup(const std::string& device, const std::string& kind, const Shape& shape,
                            const Options& options = Options()) {{
  return detail::choose(included_tables(), device, detail::key_of(kind, shape), options);
}}
#else
static const bool includes_{0} = (included_tables().push_back(detail::table_{0}::entries()), true);
#endif

}}  // namespace v4
}}  // namespace fuselab_table

#endif
)";

std::string literals(Names texts) {
  std::ranges::transform(texts, texts.begin(), c_literal);
  return "{" + join(texts, ", ") + "}";
}

std::string acceptance_code(const VariantRecord& variant, Names terms) {
  for (const auto& [name, value] : variant.allowances.items()) {
    if (name == "nan") continue;
    const JsonNode node = JsonNode::of(value, variant.kernel + ": allowances." + name);
    if (name == "range") {
      for (const auto& [tensor, limits] : node.is_object() ? node.members() : JsonNode::Members{{"", node}}) {
        const Range range = read_range(limits);
        terms.push_back(
            fmt::format("lies_within(options, {}, {:#}, {:#})", c_literal(tensor), range.low, range.high));
      }
    } else if (name == "accuracy" && node.is_object()) {
      const Accuracy contract = read_accuracy(node);
      terms.push_back(fmt::format("options.accuracy_ulp >= {:#} && options.accuracy_abs >= {:#}",
                                  contract.ulp, contract.abs));
    } else {
      // One that a later release adds is accepted by nobody.
      terms.emplace_back(name == "arithmetic"   ? "options.half_arithmetic"
                         : name == "accumulate" ? "options.half_sums"
                         : name == "accuracy"   ? "options.relaxed_accuracy"
                         : name == "padding"    ? "options.padding"
                         : name == "layouts"    ? "options.layouts"
                                                : "(static_cast<void>(options), false)");
    }
  }
  return terms.empty() ? "[](const Options&) { return true; }"
                       : fmt::format("[](const Options& options) {{ return {}; }}", join(terms, " && "));
}

std::string variant_code(const Table& table, const TableEntry& entry, const VariantRecord& variant,
                         const EntryForm& form) {
  Names parameters;
  for (const auto& [name, value] : variant.parameters.items())
    parameters.push_back(
        literals({name, value.is_number() ? fmt::format("{}", value.get<double>()) : plain_text(value)}));
  Names failed_on;
  for (const TableFailure& failure : table.failures) {
    if (failure.variant.source_hash == variant.source_hash && failure.op == entry.c.op() &&
        failure.variant.key() == variant.key())
      failed_on.push_back(failure.device);
  }
  const std::size_t extents = entry.key().extents.size();
  const std::string condition = condition_of(entry, variant).print_c([&](const Symbol& name) {
    return name.index < extents ? fmt::format("static_cast<double>(extents[{}])", name.index)
                                : "static_cast<double>(other_quantization)";
  });
  const auto if_used = [&](const std::string& name) {
    return condition.find(name) != std::string::npos ? " " + name : "";
  };
  return fmt::format("{{{}, {{{}}}, {}, {}, {},\n        {},\n        {}, {}}}", c_literal(variant.kernel),
                     join(parameters, ", "), c_literal(variant.source_hash), literals(variant.features),
                     c_literal(variant.allowances.empty() ? "" : json_text(variant.allowances)),
                     acceptance_code(variant, form.accepted_if),
                     form.with_conditions
                         ? fmt::format("[](const Shape&{}, bool{}) {{ return fabs({}) > 0; }}",
                                       if_used("extents"), if_used("other_quantization"), condition)
                         : "nullptr",
                     literals(failed_on));
}

}  // namespace

// In octal, since that ends after three digits; '?' would make trigraphs.
std::string c_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    const bool is_plain =
        character >= ' ' && character <= '~' && character != '"' && character != '\\' && character != '?';
    quoted +=
        is_plain ? std::string(1, character) : fmt::format("\\{:03o}", static_cast<unsigned char>(character));
  }
  return quoted + "\"";
}

std::string entry_code(const Table& table, const TableEntry& entry, const EntryForm& form) {
  const CaseKey key = entry.key();
  return fmt::format("{{{}, {}, {}, {}, {{{}, {{{}}}, {}}},\n       {},\n       {}}}",
                     c_literal(entry.device), c_literal(entry.backend), c_literal(entry.driver),
                     entry.emulated ? "true /* from instruction counts */" : "false", c_literal(key.kind),
                     fmt::join(key.extents, ", "), c_literal(key.quantization),
                     variant_code(table, entry, entry.best, form),
                     entry.default_variant ? variant_code(table, entry, *entry.default_variant, form) : "{}");
}

std::string table_header(Table table) {
  std::ranges::stable_sort(table.entries, std::greater<>(), &TableEntry::measured);
  Names entries;
  for (const TableEntry& entry : table.entries) {
    if (entry.stale_source.empty()) entries.push_back(entry_code(table, entry, {}) + ",");
  }
  const std::string code = join(entries, "\n      ");
  return std::string(kTableLookup) + fmt::format(kEntries, hash_text(code).substr(0, 16), kCFunctions, code);
}

}  // namespace fuselab
