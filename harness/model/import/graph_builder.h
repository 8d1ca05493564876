#pragma once

#include <set>

#include "harness/model/import/import.h"

namespace fuselab {

// The names that one of a model's nodes reads and writes.
struct Wiring {
  std::string place;
  Names inputs;
  Names outputs;
};

// The nodes in an order in which each follows those that it reads from. Throws InputError for a cycle, for
// an input that nothing gives, and for a tensor that is given twice.
std::vector<std::size_t> working_order(const std::vector<Wiring>& nodes, const std::set<std::string>& given);

// The shape of a graph's input, whose open extents are -1, or whose rank may be open.
Shape settled_shape(const std::string& place, const std::string& name, const std::optional<Shape>& declared,
                    const InputShapes& shapes);

// Puts a graph together node by node. A node of constants alone is computed at once, and leaves a constant.
// Its functions throw CaseError.
class GraphBuilder {
 public:
  Graph& graph() { return graph_; }
  Value& operator[](ValueId id) { return graph_.values[id]; }

  ValueId add_value(Value value);
  ValueId add_constant(const std::string& name, const Shape& shape, DType type, const Reals& values);

  // Names the nodes that are added from now on. A name that is empty or taken is made unique.
  void begin(const std::string& name, const std::string& type);
  // Outputs that are not stated have the first input's type and quantization. Each gets its shape here.
  std::vector<ValueId> add_operator(Case c, const std::vector<ValueId>& inputs, std::vector<Value> outputs);
  ValueId add_operator(Case c, const std::vector<ValueId>& inputs) {
    return add_operator(std::move(c), inputs, {like(inputs.at(0))}).front();
  }
  ValueId add_host_op(HostOp host_op, const std::vector<ValueId>& inputs,
                      std::optional<Value> output = std::nullopt);
  void add_unknown(const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs);

  ValueId activate(ValueId input, const Activation& activation);
  ValueId combine(const std::string& function, ValueId left, ValueId right);
  ValueId reshape(ValueId input, const Shape& shape) {
    return add_host_op(reshape_op((*this)[input].shape, shape), {input});
  }

  // A value of the same type and quantization, named after the node.
  Value like(ValueId other) const;

 private:
  void add_node(Node node);

  Graph graph_;
  std::string name_;
  std::string type_;
  std::set<std::string> names_;
  double bytes_ = 0;
};

}  // namespace fuselab
