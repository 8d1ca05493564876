#pragma once

#include "harness/model/graph.h"

namespace fuselab {

// How much of a model was checked.
struct ModelCoverage {
  // Of the model's own nodes. Host operators have no kernel to check, and count apart.
  std::int64_t nodes = 0;
  std::int64_t on_device = 0;
  std::int64_t on_host = 0;
  // An unknown operator has none that could be counted.
  double multiply_adds = 0;
  double multiply_adds_on_device = 0;
};

ModelCoverage coverage_of(const Graph& fused, const std::function<bool(std::size_t position)>& is_on_device);

// A line for each kind of unknown operator, with the first such node and the number of the others.
Names unknown_operator_lines(const Graph& graph);

}  // namespace fuselab
