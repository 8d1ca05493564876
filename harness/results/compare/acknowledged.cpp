#include "harness/results/compare/acknowledged.h"

#include "harness/results/known_failures.h"

namespace fuselab {

double read_percentage(const std::string& text, const std::string& place) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  const std::string_view unit = trim(end);
  if (end == text.c_str() || !(unit.empty() || unit == "%") || !(value >= 0 && value < 1e6))
    throw InputError(fmt::format("{}: expected a percentage such as 5%, not '{}'", place, text));
  if (unit.empty() && value > 0 && value < 1)
    throw InputError(
        fmt::format("{}: '{}' is ambiguous; write {:g}% or {:g}%", place, text, value, 100 * value));
  return value / 100;
}

std::vector<Acknowledgement> read_acknowledged(const std::string& file) {
  std::vector<Acknowledgement> all;
  if (file.empty()) return all;
  const JsonNode root = JsonNode::load(file);
  if (root.is_object()) {
    root.require_version(1);
    root.allow_keys({"version", "slowdowns"});
  }
  for (const JsonNode& entry : (root.is_object() ? root.at("slowdowns") : root).elements()) {
    entry.allow_keys({"id", "device", "up_to", "reason"});
    const JsonNode most = entry.at("up_to");
    // A bare 1.3 could be a factor as well.
    if (!most.is_string() || !trim(most.text()).ends_with('%'))
      most.fail(fmt::format("expected a percentage such as \"30%\", not {}", json_text(most.json())));
    all.push_back({std::string(trim(entry.at("id").text())), to_lower(trim(entry.text_or("device", "*"))),
                   rounded(read_percentage(most.text(), most.place())),
                   std::string(trim(entry.at("reason").text()))});
    if (all.back().reason.empty()) entry.at("reason").fail("a slowdown needs a reason");
  }
  return all;
}

bool is_about(const Acknowledgement& entry, const Result& result, const DeviceRecord& on) {
  return KnownFailure{entry.id, entry.device, "", ""}.names(result, on);
}

}  // namespace fuselab
