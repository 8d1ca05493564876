#include "harness/model/host_evaluation.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/support/errors.h"

namespace fuselab {
namespace {

// In a JSON graph, a host operator works on the real numbers that 8-bit values stand for.
std::optional<Scaling> implied_scaling(const Value& value) {
  if (!value.quantization || value.type != nullptr) return std::nullopt;
  return scaling_of(*value.quantization);
}

Reals reals_of(const Tensor& tensor, const Value& value) {
  const std::optional<Scaling> scaling = implied_scaling(value);
  return scaling ? dequantize_op(value.shape, *scaling).compute({tensor.values()}) : tensor.values();
}

Tensor tensor_of(Reals reals, const Value& value) {
  if (const std::optional<Scaling> scaling = implied_scaling(value))
    reals = quantize_op(value.shape, *scaling).compute({reals});
  if (!is_float(value.dtype)) {
    for (double& real : reals) real = std::isnan(real) ? 0 : std::trunc(real);
  }
  return {value.dtype, reals};
}

void run_guard(const Node& node, const Tensors& tensors) {
  if (!node.guard) return;
  std::vector<Reals> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId value : node.inputs) inputs.push_back(tensors[value]->values());
  try {
    node.guard(inputs);
  } catch (const CaseError& error) {
    throw InputError(fmt::format("the {} node '{}' cannot run on these inputs: {}; --inputs gives it others",
                                 node.type, node.name, error.what()));
  }
}

// A softmax of very large numbers has no bound, and so no value. The next node needs one, and the rows less
// their peaks have it.
void add_missing_values(TestVector& test) {
  const Case& c = test.resolved.c;
  if (c.op->info().name != "softmax" || test.tensors().outputs.empty()) return;
  Reals& values = test.tensors_to_change().outputs.front().value;
  if (std::ranges::none_of(values, [](double value) { return std::isnan(value); })) return;
  Inputs shifted = test.tensors().inputs;
  Reals logits = shifted.front().values();
  const std::int64_t length = test.resolved.tensors.front().shape.back();
  for (auto row = logits.begin(); row != logits.end(); row += length) {
    const double peak = *std::max_element(row, row + length);
    std::for_each(row, row + length, [peak](double& logit) { logit -= peak; });
  }
  shifted.front() = Tensor(shifted.front().dtype, logits);
  const Reals found = c.op->evaluate(c, shifted, Arithmetic(Precision{})).front().value;
  std::ranges::transform(values, found, values.begin(),
                         [](double own, double other) { return std::isnan(own) ? other : own; });
}

}  // namespace

Tensors constants_of(const Graph& graph) {
  Tensors tensors;
  for (const Value& value : graph.values) tensors.push_back(value.constant);
  return tensors;
}

TestVector test_vector_of(const Node& node, const Tensors& tensors, const Allowances& allowances,
                          bool inputs_only) {
  throw_if_interrupted();
  run_guard(node, tensors);
  const ResolvedCase resolved(node.c.value());
  Inputs inputs;
  for (const ValueId value : node.inputs) {
    // A formula's 8-bit tensors are plain integers, and have the same bytes.
    const DType type = resolved.tensors[inputs.size()].dtype;
    inputs.emplace_back(value == kAbsent ? Tensor() : *tensors[value]).dtype = type;
  }
  TestVector test = given_test_vector(resolved, std::move(inputs), allowances, inputs_only);
  add_missing_values(test);
  return test;
}

Tensor canonical_tensor(const Expected& expected) {
  Tensor tensor(expected.dtype, expected.size());
  for (std::int64_t index = 0; index < expected.size(); ++index) tensor.set(index, expected.canonical(index));
  return tensor;
}

void store_outputs(const Node& node, const TestVector& test, Tensors& tensors) {
  for (std::size_t output = 0; output < node.outputs.size(); ++output) {
    if (node.outputs[output] != kAbsent)
      tensors[node.outputs[output]] =
          std::make_shared<Tensor>(canonical_tensor(test.tensors().outputs[output]));
  }
}

void fold_constants(const Node& node, Graph& graph) {
  if (std::ranges::none_of(node.inputs,
                           [&](ValueId value) { return value != kAbsent && graph.values[value].exact; })) {
    Tensors tensors(graph.values.size());
    for (const ValueId value : node.inputs) {
      if (value != kAbsent) tensors[value] = graph.values[value].constant;
    }
    evaluate_on_host(node, graph, tensors);
    for (const ValueId value : node.outputs) {
      if (value != kAbsent) graph.values[value].constant = tensors[value];
    }
    if (node.host_op && node.host_op->only_moves)
      graph.values[node.outputs.front()].as_stored = graph.values[node.inputs.front()].as_stored;
    return;
  }
  // A double cannot carry a 64-bit integer, so the operator moves the elements' positions in their place.
  Exacts elements;
  std::vector<Reals> positions;
  for (const ValueId value : node.inputs) {
    const Exacts own = graph.values[value].exact_values();
    Reals& range = positions.emplace_back(own.size());
    std::iota(range.begin(), range.end(), elements.size());
    elements.insert(elements.end(), own.begin(), own.end());
  }
  Exacts moved;
  for (const double position : node.host_op.value().compute(positions))
    moved.push_back(elements[static_cast<std::size_t>(position)]);
  graph.values[node.outputs.front()].set_constant(std::move(moved));
}

void evaluate_on_host(const Node& node, const Graph& graph, Tensors& tensors) {
  if (!node.is_known()) return;
  if (node.c) return store_outputs(node, test_vector_of(node, tensors, {}), tensors);
  run_guard(node, tensors);
  std::vector<Reals> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId value : node.inputs) inputs.push_back(reals_of(*tensors[value], graph.values[value]));
  const ValueId output = node.outputs.front();
  tensors[output] =
      std::make_shared<Tensor>(tensor_of(node.host_op.value().compute(inputs), graph.values[output]));
}

}  // namespace fuselab
