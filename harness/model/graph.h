#pragma once

#include <memory>

#include "harness/support/text.h"
#include "reference/host/exact.h"

namespace fuselab {

using ValueId = std::int32_t;
inline constexpr ValueId kAbsent = -1;

// A tensor of a graph.
struct Value {
  std::string name;
  // Empty for a scalar.
  Shape shape{};
  DType dtype = DType::f32;
  std::optional<Quantization> quantization{};
  std::shared_ptr<const Tensor> constant{};
  // Its type in an ONNX model. There, integers are plain numbers to all but the 8-bit kernels, and
  // `quantization` only says how those read them.
  const NumberType* type = nullptr;
  // A constant's values, if `dtype` cannot hold them. `constant` then has the nearest.
  std::shared_ptr<const Exacts> exact{};

  void set_constant(Exacts values);
  Exacts exact_values() const;
};

// One of fuselab's operators, or a host operator, or an operator that fuselab does not know.
struct Node {
  std::string name;
  // As the model spells it.
  std::string type;
  // For an operator, in the order of its tensors.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs{};
  std::optional<Case> c{};
  std::optional<HostOp> host_op{};
  // In a fused graph: the positions of the model's own nodes that it stands for, in their order.
  std::vector<std::size_t> sources{};
  // In the model: throws CaseError for inputs on which the result is undefined, or cannot be stored.
  std::function<void(const std::vector<Reals>& inputs)> guard{};

  bool is(std::string_view op) const { return c && c->op->info().name == op; }
};

struct Graph {
  std::vector<Value> values;
  // Each comes after those whose outputs it reads.
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<std::pair<std::string, ValueId>> outputs;
  // A line for each operator that is not known, and for the nodes whose shapes are not known after it.
  Names unknown;

  ValueId add(Value value) {
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size() - 1);
  }
};

// Throws CaseError for a constant that its `dtype` cannot hold.
void require_storable(const Value& value);

// Who makes and who reads each value.
struct Uses {
  explicit Uses(const Graph& graph);

  // By the value's id: a node's position, if a node makes it; and a position for each edge that reads it.
  std::vector<std::optional<std::size_t>> producer;
  std::vector<std::vector<std::size_t>> readers;
  std::vector<bool> is_output;
};

void remove_unread_nodes(Graph& graph);

// Takes from the node's tensors whatever they decide of its case: the type, shapes, sizes and quantization.
// Throws CaseError if the case means nothing, or if a tensor does not suit it.
void complete_case(Node& node, const Graph& graph);

const Operator& operator_named(std::string_view name);

}  // namespace fuselab
