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
  // Of a float constant that was 8-bit in the model: the type and the quantization that it had.
  std::shared_ptr<const std::pair<DType, Quantization>> as_stored{};
  // Of an input that holds indices or a mask: the whole numbers that may be drawn for it.
  std::optional<Range> drawn_from{};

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
  // Its case states its own shape, and sees each tensor as any other with as many elements.
  bool reshapes = false;

  bool is_known() const { return c || host_op; }
  bool is_host_op(std::string_view op) const { return host_op && host_op->name == op; }
  bool computes(std::string_view function) const {
    return is("elementwise") && c->choice("function") == function;
  }
  bool is(std::string_view op) const { return c && c->op->info().name == op; }
};

struct Graph {
  std::vector<Value> values;
  // Each comes after those whose outputs it reads.
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<std::pair<std::string, ValueId>> outputs;
  // A line for each node whose operator is not known. Drawn values stand for its outputs.
  Names unknown;
  // The model's nodes that are missing here, since no shape is known after such a node.
  std::int64_t left_out = 0;
  // What the reader has assumed.
  Names notes;

  ValueId add(Value value) {
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size() - 1);
  }
};

// Throws CaseError for a constant that its `dtype` cannot hold.
void require_storable(const Value& value);

// Throws CaseError for a value with an extent of 0.
void require_elements(const Value& value);

inline Scaling scaling_of(const Quantization& quantization) {
  return {{quantization.scale()}, {static_cast<double>(quantization.zero_point)}};
}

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

// One in C++, or a shipped file.
const Operator& operator_named(std::string_view name);
// For the field of an operator file: the shortest decimal of the float, so that ids read 1e-05.
FieldValue number_field(float number);

}  // namespace fuselab
