#include "harness/model/host_evaluation.h"

#include "harness/support/errors.h"

namespace fuselab {
namespace {

Reals reals_of(const Tensor& tensor, const Value& value) {
  Reals reals = tensor.values();
  if (!value.quantization) return reals;
  for (double& real : reals) real = (real - value.quantization->zero_point) * value.quantization->scale();
  return reals;
}

Tensor tensor_of(Reals reals, const Value& value) {
  for (double& real : reals) {
    // As ONNX's QuantizeLinear does it: in float, with ties to even.
    if (value.quantization)
      real = std::nearbyint(static_cast<float>(real) / value.quantization->scale()) +
             static_cast<double>(value.quantization->zero_point);
    if (!is_float(value.dtype)) real = std::isnan(real) ? 0 : std::trunc(real);
  }
  return {value.dtype, reals};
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
  Inputs inputs;
  for (const ValueId value : node.inputs) inputs.push_back(value == kAbsent ? Tensor() : *tensors[value]);
  return given_test_vector(ResolvedCase(node.c.value()), std::move(inputs), allowances, inputs_only);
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
          std::make_shared<Tensor>(canonical_tensor(test.tensors.outputs[output]));
  }
}

void evaluate_on_host(const Node& node, const Graph& graph, Tensors& tensors) {
  if (node.c) return store_outputs(node, test_vector_of(node, tensors, {}), tensors);
  std::vector<Reals> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId value : node.inputs) inputs.push_back(reals_of(*tensors[value], graph.values[value]));
  const ValueId output = node.outputs.front();
  tensors[output] =
      std::make_shared<Tensor>(tensor_of(node.host_op.value().compute(inputs), graph.values[output]));
}

}  // namespace fuselab
