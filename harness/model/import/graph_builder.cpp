#include "harness/model/import/graph_builder.h"

#include <fmt/format.h>

#include "harness/model/host_evaluation.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// A run holds each tensor for the reference, the device and the bound, and some as doubles too.
constexpr double kBytesOfElement = 32;

// Depth first, which keeps the order of a model that is sorted already.
std::vector<std::size_t> working_order(const std::vector<Wiring>& nodes,
                                       const std::map<std::string, ValueId>& given) {
  std::map<std::string, std::size_t> pending;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const std::string& name : nodes[node].outputs) {
      if (!name.empty() && (given.contains(name) || !pending.emplace(name, node).second))
        throw InputError(fmt::format("{}: it writes the tensor '{}', which already has a source",
                                     nodes[node].place, name));
    }
  }
  std::vector<std::size_t> order;
  std::vector<bool> is_begun(nodes.size());
  for (std::size_t first = 0; first < nodes.size(); ++first) {
    for (std::vector<std::size_t> path(is_begun[first] ? 0 : 1, first); !path.empty();) {
      const Wiring& node = nodes[path.back()];
      is_begun[path.back()] = true;
      const auto input =
          std::ranges::find_if(node.inputs, [&](const auto& name) { return pending.contains(name); });
      if (input == node.inputs.end()) {
        for (const std::string& name : node.outputs) pending.erase(name);
        order.push_back(path.back());
        path.pop_back();
      } else if (is_begun[path.emplace_back(pending.at(*input))]) {
        throw InputError(nodes[path.back()].place + ": it is part of a cycle: it depends on its own output");
      }
    }
  }
  return order;
}

std::string plain_spelling(const std::string& type) {
  std::string spelling = to_lower(type);
  std::erase(spelling, '_');
  return spelling;
}

}  // namespace

const Operator* ImportOptions::operator_for(const std::string& type) const {
  for (const auto& [name, op] : operators) {
    if (plain_spelling(name) == plain_spelling(type)) return op;
  }
  return nullptr;
}

std::optional<Shape> GraphBuilder::settled_shape(const std::string& name,
                                                 const std::optional<Shape>& declared) {
  const auto stated = options_.shapes.find(name);
  const bool is_stated = stated != options_.shapes.end();
  if (declared && std::ranges::count(*declared, -1) == 0 && (!is_stated || stated->second.is_hint))
    return declared;
  const auto text_of = [](const Shape& shape) {
    std::string text = shape_text(shape);
    for (std::size_t at = text.find("-1"); at != std::string::npos; at = text.find("-1"))
      text.replace(at, 2, "N");
    return text;
  };
  if (is_stated) {
    const Shape& shape = stated->second.shape;
    if (declared && !std::ranges::equal(*declared, shape, [](std::int64_t own, std::int64_t other) {
          return own == -1 || own == other;
        }))
      reject("it is {}, and cannot be {}", text_of(*declared), shape_text(shape));
    return shape;
  }
  Shape shape = declared.value_or(Shape{-1});
  if (shape.size() > 1 && shape.front() == -1) shape.front() = 1;
  if (std::ranges::count(shape, -1) > 0) {
    missing_shapes_.push_back("--input-shape " +
                              shell_quote(name + "=" + (declared ? text_of(shape) : "NxN...")));
    return std::nullopt;
  }
  graph_.notes.push_back(
      fmt::format("The batch of {} is open, and is taken as 1; --input-shape gives another", name));
  return shape;
}

void read_at(const std::string& place, const std::function<void()>& action) {
  try {
    action();
  } catch (const CaseError& error) {
    throw InputError(place + ": " + error.what());
  }
}

void GraphBuilder::count_memory(const Value& value) {
  double elements = 1;
  for (const std::int64_t extent : value.shape) elements *= static_cast<double>(extent);
  bytes_ += elements * (value.constant ? 8 : kBytesOfElement);
  if (bytes_ > options_.most_bytes) {
    reject(
        "with {}, which is {}, the graph needs {:.1f} GiB of memory; the "
        "limit is this machine's {:.1f} GiB",
        value.name, shape_text(value.shape), bytes_ / 0x1p30, options_.most_bytes / 0x1p30);
  }
}

ValueId GraphBuilder::add_value(Value value) {
  if (value.name.empty()) value.name = name_;
  count_memory(value);
  return graph_.add(std::move(value));
}

void GraphBuilder::add_input(Value value, const std::optional<Shape>& declared) {
  value.shape = settled_shape(value.name, declared).value_or(Shape{});
  ids_[value.name] = graph_.inputs.emplace_back(add_value(value));
}

std::optional<ValueId> GraphBuilder::find(const std::string& name) {
  if (ids_.contains(name)) return ids_.at(name);
  if (!writers_.contains(name))
    reject("'{}' is dangling: it is no input or constant, and no node writes it", name);
  if (const auto further = further_outputs_.extract(name))
    graph_.unknown.push_back(
        fmt::format("fuselab does not compute '{}', a further output of {}", name, writers_.at(name)));
  return std::nullopt;
}

void GraphBuilder::add_nodes(const std::vector<Wiring>& nodes,
                             const std::function<ValueIds(std::size_t, const ValueIds&)>& add) {
  if (!missing_shapes_.empty())
    throw InputError("the model leaves sizes open; give one for each N in: " + join(missing_shapes_, " "));
  for (const std::size_t position : working_order(nodes, ids_)) {
    const Wiring& node = nodes[position];
    read_at(node.place, [&] {
      if (node.outputs.empty()) reject("it has no output");
      ValueIds inputs;
      for (const std::string& name : node.inputs) {
        if (const std::optional<ValueId> id = name.empty() ? kAbsent : find(name)) inputs.push_back(*id);
      }
      begin(node.name, node.type);
      const auto first_new = static_cast<ValueId>(graph_.values.size());
      const std::size_t unknown = graph_.unknown.size();
      const auto first_node = std::ssize(graph_.nodes);
      const ValueIds made = add(position, inputs);
      // Its name goes to the node that has a kernel, not to a conversion before that.
      const auto first = graph_.nodes.begin() + first_node;
      const auto chief =
          std::find_if(first, graph_.nodes.end(), [](const Node& one) { return one.c.has_value(); });
      if (chief != graph_.nodes.end()) std::swap(first->name, chief->name);
      graph_.left_out += inputs.size() < node.inputs.size() ? 1 : 0;
      for (std::size_t output = made.size(); output < node.outputs.size(); ++output) {
        if (!made.empty() && graph_.unknown.size() == unknown) further_outputs_.insert(node.outputs[output]);
      }
      for (std::size_t output = 0; output < node.outputs.size(); ++output) {
        writers_[node.outputs[output]] = node.type;
        if (output >= made.size()) continue;
        ids_[node.outputs[output]] = made[output];
        if (made[output] >= first_new) graph_.values[made[output]].name = node.outputs[output];
      }
    });
  }
}

void GraphBuilder::add_output(const std::string& name) {
  const std::optional<ValueId> id = find(name);
  if (id) require_storable(graph_.values[graph_.outputs.emplace_back(name, *id).second]);
}

std::vector<Shape> GraphBuilder::shapes(const ValueIds& ids) const {
  std::vector<Shape> all(ids.size());
  std::ranges::transform(ids, all.begin(), [&](ValueId id) { return graph_.values[id].shape; });
  return all;
}

void GraphBuilder::begin(const std::string& name, const std::string& type) {
  name_ = name.empty() ? type : name;
  type_ = type;
  serial_ = 1;
}

Value GraphBuilder::like(ValueId other) const {
  if (other == kAbsent) reject("its first input is missing");
  const Value& value = graph_.values[other];
  return {name_, {}, value.dtype, value.quantization, {}, value.type};
}

void GraphBuilder::add_node(Node node) {
  const bool is_constant = std::ranges::all_of(
      node.inputs, [&](ValueId value) { return value == kAbsent || graph_.values[value].constant; });
  const bool is_known = node.is_known();
  // The shapes that exporters compute may be empty, or hold large numbers, as long as they are only moved.
  const bool only_moves = node.host_op && node.host_op->only_moves;
  if (is_known && !(is_constant && only_moves)) {
    for (const ValueId id : node.inputs) {
      if (id != kAbsent) require_storable(graph_.values[id]);
    }
    if (!only_moves) require_elements(graph_.values[node.inputs.front()]);
    require_elements(graph_.values[node.outputs.front()]);
  }
  if (is_constant && is_known) return fold_constants(node, graph_);
  while (!names_.insert(node.name).second) node.name = fmt::format("{}#{}", name_, ++serial_);
  graph_.nodes.push_back(std::move(node));
}

ValueIds GraphBuilder::add_operator(Case c, const ValueIds& inputs, std::vector<Value> outputs) {
  const OperatorInfo& info = c.op->info();
  if (inputs.size() > c.op->input_count() || outputs.size() > info.tensors.size() - c.op->input_count())
    reject("{} does not have so many inputs or outputs", info.name);
  Node node{name_, type_, inputs, {}, std::move(c)};
  for (Value& output : outputs) node.outputs.push_back(graph_.add(std::move(output)));
  ValueIds made = node.outputs;
  complete_case(node, graph_);
  const std::vector<TensorSpec> specs = node.c->op->tensors(*node.c);
  // A case gives a scalar an axis, and the graph does not.
  const bool broadcasts = node.is("elementwise") || node.is("activation");
  for (std::size_t output = 0; output < made.size(); ++output) {
    Value& value = graph_.values[made[output]];
    value.shape = broadcasts ? common_shape(shapes(inputs)) : specs[node.inputs.size() + output].shape;
    count_memory(value);
  }
  add_node(std::move(node));
  return made;
}

ValueIds GraphBuilder::add_reshaping(Case c, const ValueIds& inputs, std::vector<Value> outputs) {
  Node node{name_, type_, inputs, {}, std::move(c)};
  node.reshapes = true;
  for (Value& output : outputs) node.outputs.push_back(add_value(std::move(output)));
  ValueIds made = node.outputs;
  complete_case(node, graph_);
  add_node(std::move(node));
  return made;
}

ValueId GraphBuilder::add_reshaping(Case c, const ValueIds& inputs, const Shape& shape) {
  Value output = like(inputs.at(0));
  output.shape = shape;
  return add_reshaping(std::move(c), inputs, std::vector{output}).front();
}

ValueId GraphBuilder::add_host_op(HostOp host_op, const ValueIds& inputs, std::optional<Value> output) {
  if (!output) output = like(inputs.at(0));
  output->shape = host_op.shape;
  const ValueId made = add_value(std::move(*output));
  add_node({name_, type_, inputs, {made}, std::nullopt, std::move(host_op)});
  return made;
}

std::string unknown_line(const Wiring& wiring, const UnknownForm& form) {
  return std::string(trim(fmt::format("{}: unknown operator {} {}", wiring.place, wiring.type, form.what())));
}

ValueIds GraphBuilder::add_unknown(const std::string& line, const Wiring& wiring, const ValueIds& inputs,
                                   const std::function<std::optional<Value>(const std::string&)>& described) {
  graph_.unknown.push_back(line);
  if (inputs.size() < wiring.inputs.size()) return {};
  ValueIds made;
  for (const std::string& name : wiring.outputs) {
    const std::optional<Value> value = described(name);
    if (!value) break;
    made.push_back(add_value(*value));
  }
  add_node({name_, type_, inputs, made.empty() ? std::vector{add_value({wiring.outputs.front()})} : made});
  return made;
}

ValueId GraphBuilder::activate(ValueId input, const Activation& activation) {
  Case c = default_case(operator_named("activation"));
  c.activation = activation;
  return add_operator(std::move(c), {input});
}

ValueId GraphBuilder::combine(const std::string& function, ValueId left, ValueId right, bool wraps) {
  Case c = default_case(operator_named("elementwise"));
  c.fields["function"] = function;
  if (wraps) c.fields["policy"] = std::string("wrap");
  return add_operator(std::move(c), {left, right});
}

ValueId GraphBuilder::reshape(ValueId input, const Shape& shape) {
  HostOp host_op = reshape_op((*this)[input].shape, shape);
  return host_op.shape == (*this)[input].shape ? input : add_host_op(std::move(host_op), {input});
}

ValueId GraphBuilder::transpose(ValueId input, const Shape& order) {
  HostOp host_op = transpose_op((*this)[input].shape, order);
  return std::ranges::is_sorted(order) ? input : add_host_op(std::move(host_op), {input});
}

ValueId GraphBuilder::apply(const std::string& function, const ValueIds& inputs,
                            std::optional<Value> output) {
  return add_host_op(function_op(function, shapes(inputs)), inputs, std::move(output));
}

ValueId GraphBuilder::number_like(ValueId other, double number) {
  Value value = like(other);
  value.constant = std::make_shared<Tensor>(value.dtype, Reals{number});
  return add_value(std::move(value));
}

}  // namespace fuselab
