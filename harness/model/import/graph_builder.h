#pragma once

#include <set>

#include "harness/model/import/import.h"

namespace fuselab {

// The names that one of a model's nodes reads and writes.
struct Wiring {
  std::string place;
  std::string name;
  std::string type;
  Names inputs;
  Names outputs;
};

// The operator is known, but not in this form.
class UnknownForm : public std::runtime_error {
 public:
  // `shape` is that of its output, if that much can be told.
  explicit UnknownForm(const std::string& form, std::optional<Shape> shape = std::nullopt)
      : std::runtime_error(form), shape_(std::move(shape)) {}
  const std::optional<Shape>& shape() const { return shape_; }

 private:
  std::optional<Shape> shape_;
};

// As `Graph::unknown` has it.
std::string unknown_line(const Wiring& wiring, const UnknownForm& form);

// Gives a CaseError of the action as an InputError about this place in a model.
void read_at(const std::string& place, const std::function<void()>& action);

// Puts a graph together node by node. A node of constants alone is computed at once, and leaves a constant.
// Its functions throw CaseError.
class GraphBuilder {
 public:
  explicit GraphBuilder(ImportOptions options = {}) : options_(std::move(options)) {}

  const ImportOptions& options() const { return options_; }
  Graph& graph() { return graph_; }
  Value& operator[](ValueId id) { return graph_.values[id]; }
  std::vector<Shape> shapes(const ValueIds& ids) const;

  ValueId add_value(Value value);
  // The model's own names for its tensors. One that follows an unknown operator may have no value.
  std::map<std::string, ValueId>& ids() { return ids_; }
  // `declared` has -1 for an open extent, or is absent if the rank is open too.
  void add_input(Value value, const std::optional<Shape>& declared);
  // Calls `add` for each node after those that it reads from, with as many of its inputs as have values, and
  // names the outputs that it gives. Throws InputError, also for inputs whose shapes are still open, for a
  // cycle, for an input that nothing gives, and for a tensor that is given twice.
  void add_nodes(const std::vector<Wiring>& nodes,
                 const std::function<ValueIds(std::size_t, const ValueIds&)>& add);
  void add_output(const std::string& name);

  // Names the nodes that are added from now on. A name that is empty or taken is made unique.
  void begin(const std::string& name, const std::string& type);
  // Outputs that are not stated have the first input's type and quantization. Each gets its shape here.
  ValueIds add_operator(Case c, const ValueIds& inputs, std::vector<Value> outputs);
  ValueId add_operator(Case c, const ValueIds& inputs) {
    return add_operator(std::move(c), inputs, {like(inputs.at(0))}).front();
  }
  // For a case that states its own shape, and sees each tensor as any other with as many elements. The
  // outputs have their shapes.
  ValueIds add_reshaping(Case c, const ValueIds& inputs, std::vector<Value> outputs);
  ValueId add_reshaping(Case c, const ValueIds& inputs, const Shape& shape);
  ValueId add_host_op(HostOp host_op, const ValueIds& inputs, std::optional<Value> output = std::nullopt);
  // Gives the outputs up to the first whose shape is not known.
  ValueIds add_unknown(const std::string& line, const Wiring& wiring, const ValueIds& inputs,
                       const std::function<std::optional<Value>(const std::string&)>& described);

  ValueId activate(ValueId input, const Activation& activation);
  ValueId combine(const std::string& function, ValueId left, ValueId right, bool wraps = false);
  ValueId reshape(ValueId input, const Shape& shape);
  ValueId transpose(ValueId input, const Shape& order);
  // As `function_op` names them.
  ValueId apply(const std::string& function, const ValueIds& inputs,
                std::optional<Value> output = std::nullopt);
  // A constant of the other's type.
  ValueId number_like(ValueId other, double number);

  // A value of the same type and quantization, named after the node.
  Value like(ValueId other) const;

 private:
  std::optional<ValueId> find(const std::string& name);
  std::optional<Shape> settled_shape(const std::string& name, const std::optional<Shape>& declared);
  void count_memory(const Value& value);
  void add_node(Node node);

  ImportOptions options_;
  Graph graph_;
  // For each input whose shape is still open, the option that would settle it.
  Names missing_shapes_;
  std::string name_;
  std::string type_;
  // Of the last node that shares that name.
  std::int64_t serial_ = 1;
  std::set<std::string> names_;
  std::map<std::string, ValueId> ids_;
  // The type of the node that writes each tensor.
  std::map<std::string, std::string> writers_;
  // Those that a known operator does not give, until one is asked for.
  std::set<std::string> further_outputs_;
  double bytes_ = 0;
};

}  // namespace fuselab
