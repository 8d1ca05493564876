#include "harness/tune/table.h"

#include <fmt/format.h>

#include <regex>

#include "harness/spec/case_fields.h"
#include "harness/spec/case_json.h"
#include "harness/tune/header_template.h"

namespace fuselab {
namespace {

constexpr std::int64_t kTableVersion = 1;

// A condition ends up in users' programs, so it may hold nothing but arithmetic.
Names read_condition(const JsonNode& node, std::size_t rank) {
  static const std::regex word(
      R"(s[0-5]|\d{1,20}(\.\d{1,20})?(e[-+]\d{1,3})?|floor|ceil_div|min|max|&&|\|\||[<>=!]=|[-+*/%<>!?:(),])");
  const std::string text = node.text();
  Names words;
  int depth = 0;
  for (auto rest = text.begin(); rest != text.end(); rest += std::ssize(words.back())) {
    std::smatch match;
    if (!std::regex_search(rest, text.end(), match, word, std::regex_constants::match_continuous))
      node.fail("this is not a condition on extents");
    words.push_back(match.str());
    depth += words.back() == "(" ? 1 : words.back() == ")" ? -1 : 0;
    if (depth < 0 || (words.back()[0] == 's' && static_cast<std::size_t>(words.back()[1] - '0') >= rank))
      node.fail("this is not a condition on extents");
  }
  if (words.empty() || depth != 0) node.fail("this is not a condition on extents");
  return words;
}

TableVariant read_table_variant(const JsonNode& node, std::size_t rank) {
  TableVariant variant{node.at("kernel").text(), {},    node.text_or("source_hash"),
                       node.text_or("manifest"), {"0"}, !node.elements_of("features").empty()};
  for (const auto& [name, value] : node.at("parameters").members())
    variant.parameters.emplace_back(name,
                                    value.is_string() ? value.text() : fmt::format("{}", value.number()));
  if (const std::optional<JsonNode> condition = node.find("valid_for"))
    variant.valid_for = read_condition(*condition, rank);
  return variant;
}

}  // namespace

std::string TableVariant::parameters_text() const {
  Names parts;
  for (const auto& [name, value] : parameters) parts.push_back(fmt::format("{}={}", name, value));
  return join(parts, ",");
}

TableEntry read_table_entry(const JsonNode& node) {
  TableEntry entry;
  entry.device = node.at("device").text();
  entry.backend =
      node.text_or("backend", entry.device.find("neon:") != std::string::npos ? "neon" : "opencl");
  entry.driver = node.at("driver").text();
  entry.case_id = node.at("case_id").text();
  entry.op = node.at("case").at("op").text();
  entry.shape = read_shape(node.at("case").at("shape"));
  entry.kind = kind_of_case(entry.case_id, entry.shape);
  entry.best = read_table_variant(node, entry.shape.size());
  if (const std::optional<JsonNode> fallback = node.find("default"))
    entry.fallback = read_table_variant(*fallback, entry.shape.size());
  entry.timing = read_timing(node.at("timing"));
  entry.emulated = node.at("emulated").flag() || entry.timing.counted;
  entry.measured = node.text_or("measured");
  if (const std::optional<JsonNode> stale = node.find("stale")) entry.stale_source = stale->text_or("source");
  entry.json = node.json();
  return entry;
}

Table read_table(const JsonNode& root) {
  if (has_format(root, kResultsFormat)) root.fail("these are results; `fuselab table` makes a table of them");
  if (!has_format(root, kTableFormat)) root.fail("this is not a tuning table of fuselab");
  root.require_version(kTableVersion);
  Table table;
  for (const JsonNode& node : root.at("entries").elements()) table.push_back(read_table_entry(node));
  return table;
}

std::string table_json(const Table& table) {
  Json entries = Json::array();
  for (const TableEntry& entry : table) {
    Json& object = entries.emplace_back(entry.json);
    object.erase("stale");
    if (!entry.stale_source.empty()) object["stale"]["source"] = entry.stale_source;
    if (!entry.stale_driver.empty()) object["stale"]["driver"] = entry.stale_driver;
  }
  return document_text({{"format", kTableFormat}, {"version", kTableVersion}, {"entries", entries}});
}

std::string table_csv(const Table& table) {
  std::string text = csv_line({"device", "driver", "emulated", "case", "kernel", "parameters", "source_hash",
                               "median", "unit", "measured", "stale"});
  for (const TableEntry& entry : table) {
    text += csv_line({entry.device, entry.driver, entry.emulated ? "true" : "false", entry.case_id,
                      entry.best.kernel, entry.best.parameters_text(), entry.best.source_hash,
                      std::to_string(entry.timing.median), entry.timing.unit(), entry.measured,
                      entry.staleness()});
  }
  return text;
}

std::string kind_of_case(const std::string& case_id, const Shape& shape) {
  const std::string part = "/" + shape_text(shape);
  const std::size_t at = (case_id + "/").find(part + "/");
  return at == std::string::npos ? case_id : std::string(case_id).erase(at, part.size());
}

double shape_distance(const Shape& one, const Shape& other) {
  return one.size() == other.size() ? fuselab_table::detail::distance(one, other) : kInfinity;
}

}  // namespace fuselab
