#include "harness/tune/header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fuselab {

extern const std::string_view kHeaderTemplate;

namespace {

// In octal, since that ends after three digits; '?' would make trigraphs.
std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    const bool is_plain =
        character >= ' ' && character <= '~' && character != '"' && character != '\\' && character != '?';
    quoted +=
        is_plain ? std::string(1, character) : fmt::format("\\{:03o}", static_cast<unsigned char>(character));
  }
  return quoted + "\"";
}

std::string condition_code(const Names& words) {
  Names code;
  bool reads_shape = false;
  for (const std::string& word : words) {
    reads_shape |= word[0] == 's';
    code.push_back(
        word[0] == 's' ? fmt::format("extent(shape, {})", word[1])
        : std::isdigit(word[0]) != 0
            ? fmt::format("Number({}{})", word, word.find_first_of(".e") == std::string::npos ? ".0" : "")
        : std::isalpha(word[0]) != 0 ? word + "_of"
                                     : word);
  }
  return fmt::format("[](const Shape&{}) {{ return {}; }}", reads_shape ? " shape" : "", join(code, " "));
}

std::string variant_code(const TableVariant& variant) {
  Names parameters;
  for (const auto& [name, value] : variant.parameters)
    parameters.push_back(fmt::format("{{{}, {}}}", literal(name), literal(value)));
  return fmt::format("{{{}, {{{}}}, {}, {},\n        {}}}", literal(variant.kernel), join(parameters, ", "),
                     literal(variant.source_hash), variant.needs_features, condition_code(variant.valid_for));
}

}  // namespace

std::string table_header(Table table) {
  std::ranges::stable_sort(table, std::greater<>(), &TableEntry::measured);
  Names entries;
  for (const TableEntry& entry : table) {
    if (!entry.stale_source.empty()) continue;
    entries.push_back(fmt::format("{{{}, {}, {}, {}, {}, {{{}}},\n       {},\n       {}}},",
                                  literal(entry.device), literal(entry.backend), literal(entry.driver),
                                  entry.emulated ? "true /* from instruction counts */" : "false",
                                  literal(entry.kind), fmt::join(entry.shape, ", "), variant_code(entry.best),
                                  entry.fallback ? variant_code(*entry.fallback) : "{}"));
  }
  constexpr std::string_view kPlaceholder = "// ENTRIES";
  return std::string(kHeaderTemplate)
      .replace(kHeaderTemplate.find(kPlaceholder), kPlaceholder.size(), join(entries, "\n      "));
}

}  // namespace fuselab
