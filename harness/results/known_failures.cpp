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

bool KnownFailure::covers(const std::string& result_id, const DeviceRecord& on) const {
  return matches(id, result_id) && (matches(device, on.id) || device == on.backend);
}

std::vector<KnownFailure> read_known_failures(const JsonNode& root) {
  if (root.is_object()) {
    root.require_version(1);
    root.allow_keys({"version", "known_failures"});
  }
  std::vector<KnownFailure> all;
  for (const JsonNode& entry : (root.is_object() ? root.at("known_failures") : root).elements()) {
    entry.allow_keys({"id", "device", "reason"});
    all.push_back({entry.at("id").text(), entry.find("device") ? to_lower(entry.at("device").text()) : "*",
                   entry.at("reason").text()});
    if (trim(all.back().reason).empty()) entry.at("reason").fail("a known failure needs a reason");
  }
  return all;
}

}  // namespace fuselab
