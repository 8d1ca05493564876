#pragma once

#include <map>

#include "harness/spec/json_node.h"
#include "reference/common/accuracy.h"
#include "reference/common/operator.h"

namespace fuselab {

// What a manifest says of its kernel's arithmetic and inputs, and so of the gate's test vectors.
struct Allowances {
  bool half_arithmetic = false;
  bool relaxed = false;
  // For every input.
  std::optional<Range> range{};
  // For single inputs, by position.
  std::map<std::size_t, Range> ranges{};
  bool half_sums = false;
  std::optional<Accuracy> accuracy{};

  Range range_of(std::size_t input) const;
  bool operator==(const Allowances&) const = default;
};

Allowances read_allowances(const JsonNode& manifest, const Operator& op);
Accuracy read_accuracy(const JsonNode& node);
// As a manifest states it.
std::string accuracy_text(const Accuracy& accuracy);
// With the manifest's keys; null if there are none.
Json allowances_json(const Allowances& allowances, const Operator& op);

}  // namespace fuselab
