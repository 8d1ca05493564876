#include "harness/results/known_failures.h"

#include <fnmatch.h>

namespace fuselab {
namespace {

bool matches(const std::string& pattern, const std::string& text) {
  std::string literal;
  for (const char character : pattern) literal.append(character == '*' ? "" : "\\").push_back(character);
  return fnmatch(literal.c_str(), text.c_str(), 0) == 0;
}

}  // namespace

bool KnownFailure::names(const Result& result, const DeviceRecord& on) const {
  // A whole id names its variant whatever the order of the parameters.
  const bool is_whole_id = id.starts_with(result.case_id + "/") &&
                           result_key(result.case_id, id.substr(result.case_id.size() + 1)) == result.key();
  return (is_whole_id || matches(id, result.id)) && (matches(device, on.id) || device == on.backend);
}

bool KnownFailure::covers(const Result& result, const DeviceRecord& on) const {
  if (!is_failure(result.status) || !names(result, on)) return false;
  const FaultKind found = result.fault.value().kind;
  if (kind.empty()) return found == FaultKind::mismatch || found == FaultKind::unwritten;
  return kind == name_of(found) || kind == name_of(result.status);
}

std::vector<KnownFailure> read_known_failures(const JsonNode& root) {
  if (root.is_object()) {
    root.require_version(1);
    root.allow_keys({"version", "known_failures"});
  }
  const Names kinds{"mismatch", "unwritten",   "out_of_bounds", "input_modified", "nondeterministic",
                    "prepare",  "build_error", "crash",         "timeout"};
  std::vector<KnownFailure> all;
  for (const JsonNode& entry : (root.is_object() ? root.at("known_failures") : root).elements()) {
    entry.allow_keys({"id", "device", "reason", "kind"});
    all.push_back({entry.at("id").text(), entry.find("device") ? to_lower(entry.at("device").text()) : "*",
                   entry.at("reason").text(), ""});
    if (const std::optional<JsonNode> kind = entry.find("kind"))
      all.back().kind = kinds[kind->one_of(kinds, "kind")];
    if (trim(all.back().reason).empty()) entry.at("reason").fail("a known failure needs a reason");
  }
  return all;
}

}  // namespace fuselab
