#include "harness/spec/allowances.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/spec/case_fields.h"

namespace fuselab {
namespace {

std::map<std::size_t, Range> read_tensor_ranges(const JsonNode& node, const Operator& op) {
  Names drawn;
  for (const TensorName& tensor : op.info().tensors) {
    if (tensor.role != Role::derived && tensor.role != Role::output) drawn.push_back(tensor.name);
  }
  node.allow_keys(drawn);
  std::map<std::size_t, Range> ranges;
  for (const std::string& name : drawn) {
    if (const std::optional<JsonNode> range = node.find(name))
      ranges[op.tensor_index(name)] = read_range(*range);
  }
  return ranges;
}

}  // namespace

std::string accuracy_text(const Accuracy& accuracy) {
  const auto [ulp, abs] = accuracy;
  Names parts;
  if (ulp > 0 || abs == 0) parts.push_back(fmt::format("\"ulp\": {}", ulp));
  if (abs > 0) parts.push_back(fmt::format("\"abs\": {}", abs));
  return "{" + join(parts, ", ") + "}";
}

Range Allowances::range_of(std::size_t input) const {
  const auto own = ranges.find(input);
  return own != ranges.end() ? own->second : range.value_or(Range{});
}

Accuracy read_accuracy(const JsonNode& node) {
  node.allow_keys({"ulp", "abs"});
  if (!node.find("ulp") && !node.find("abs")) node.fail("give ulp, abs or both");
  const auto limit = [&](std::string_view key) {
    const double value = node.number_or(key, 0);
    if (value < 0 || value > traits(DType::f32).highest)
      node.at(key).fail("a limit on the error lies between 0 and the largest float");
    return value;
  };
  return {limit("ulp"), limit("abs")};
}

Allowances read_allowances(const JsonNode& manifest, const Operator& op) {
  const auto says = [&](std::string_view key, const std::string& usual, const std::string& special) {
    return manifest.find(key) && manifest.at(key).one_of({usual, special}, key) == 1;
  };
  Allowances allowances{.half_arithmetic = says("arithmetic", "float", "half"),
                        .half_sums = says("accumulate", "float", "half")};
  if (const std::optional<JsonNode> accuracy = manifest.find("accuracy")) {
    if (accuracy->is_object()) {
      allowances.accuracy = read_accuracy(*accuracy);
    } else if (accuracy->is_string()) {
      allowances.relaxed = says("accuracy", "full", "relaxed");
    } else {
      accuracy->fail_type(R"("full", "relaxed" or an object such as {"ulp": 4})");
    }
  }
  if (const std::optional<JsonNode> range = manifest.find("range"); range && range->is_object()) {
    allowances.ranges = read_tensor_ranges(*range, op);
  } else if (range) {
    allowances.range = read_range(*range);
  }
  return allowances;
}

Json allowances_json(const Allowances& allowances, const Operator& op) {
  Json object;
  if (allowances.half_arithmetic) object["arithmetic"] = "half";
  if (allowances.half_sums) object["accumulate"] = "half";
  if (allowances.relaxed) object["accuracy"] = "relaxed";
  if (allowances.accuracy) object["accuracy"] = Json::parse(accuracy_text(*allowances.accuracy));
  if (allowances.range) object["range"] = {allowances.range->low, allowances.range->high};
  for (const auto& [input, range] : allowances.ranges)
    object["range"][op.info().tensors[input].name] = {range.low, range.high};
  return object;
}

}  // namespace fuselab
