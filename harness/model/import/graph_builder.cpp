#include "harness/model/import/graph_builder.h"

#include <fmt/format.h>

#include "harness/model/host_evaluation.h"
#include "harness/support/parallel.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// A run holds each tensor for the reference, the device and the bound, and some as doubles too.
constexpr double kBytesOfElement = 32;

// Follows unfinished producers until one comes up again: that one is on a cycle, not just behind one.
std::size_t node_on_cycle(const std::vector<Wiring>& nodes,
                          const std::map<std::string, std::size_t>& producers,
                          const std::vector<std::size_t>& waiting) {
  auto at = static_cast<std::size_t>(
      std::ranges::find_if(waiting, [](std::size_t count) { return count > 0; }) - waiting.begin());
  for (std::set<std::size_t> seen; seen.insert(at).second;) {
    at = producers.at(*std::ranges::find_if(nodes[at].inputs, [&](const std::string& name) {
      return producers.contains(name) && waiting[producers.at(name)] > 0;
    }));
  }
  return at;
}

}  // namespace

std::vector<std::size_t> working_order(const std::vector<Wiring>& nodes, const std::set<std::string>& given) {
  std::map<std::string, std::size_t> producers;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const std::string& name : nodes[node].outputs) {
      if (!name.empty() && (given.contains(name) || !producers.emplace(name, node).second))
        throw InputError(fmt::format("{}: it writes the tensor '{}', which already has a source",
                                     nodes[node].place, name));
    }
  }
  std::vector<std::size_t> waiting(nodes.size());
  std::vector<std::vector<std::size_t>> readers(nodes.size());
  std::set<std::size_t> ready;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const std::string& name : nodes[node].inputs) {
      if (name.empty() || given.contains(name)) continue;
      if (!producers.contains(name))
        throw InputError(fmt::format(
            "{}: its input '{}' is dangling: it is no input or constant of the graph, and no node writes it",
            nodes[node].place, name));
      readers[producers.at(name)].push_back(node);
      ++waiting[node];
    }
    if (waiting[node] == 0) ready.insert(node);
  }
  std::vector<std::size_t> order;
  while (!ready.empty()) {
    for (const std::size_t reader : readers[order.emplace_back(ready.extract(ready.begin()).value())]) {
      if (--waiting[reader] == 0) ready.insert(reader);
    }
  }
  if (order.size() < nodes.size())
    throw InputError(nodes[node_on_cycle(nodes, producers, waiting)].place +
                     ": it is part of a cycle: it depends on its own output");
  return order;
}

Shape settled_shape(const std::string& place, const std::string& name, const std::optional<Shape>& declared,
                    const InputShapes& shapes) {
  const bool is_open = !declared || std::ranges::count(*declared, -1) > 0;
  const auto stated = shapes.find(name);
  if (!is_open && (stated == shapes.end() || stated->second.is_hint)) return *declared;
  std::string known = declared ? shape_text(*declared) : "not stated";
  for (std::size_t at = known.find("-1"); at != std::string::npos; at = known.find("-1"))
    known.replace(at, 2, "N");
  if (stated == shapes.end())
    throw InputError(
        fmt::format("{}: the shape of the input '{}' is {}; give its sizes with --input-shape {}=...", place,
                    name, known, name));
  const Shape& shape = stated->second.shape;
  if (declared && !std::ranges::equal(*declared, shape, [](std::int64_t own, std::int64_t other) {
        return own == -1 || own == other;
      }))
    throw InputError(
        fmt::format("{}: the input '{}' is {}, and cannot be {}", place, name, known, shape_text(shape)));
  return shape;
}

ValueId GraphBuilder::add_value(Value value) {
  double elements = 1;
  for (const std::int64_t extent : value.shape) elements *= static_cast<double>(extent);
  if (elements == 0 && !value.constant) throw CaseError("shape", value.name + " has no elements");
  bytes_ += elements * (value.constant ? 8 : kBytesOfElement);
  if (bytes_ > physical_memory_bytes()) {
    throw CaseError("shape", fmt::format("with {}, which is {}, the graph needs {:.1f} GiB of memory; the "
                                         "limit is this machine's {:.1f} GiB",
                                         value.name, shape_text(value.shape), bytes_ / 0x1p30,
                                         physical_memory_bytes() / 0x1p30));
  }
  return graph_.add(std::move(value));
}

ValueId GraphBuilder::add_constant(const std::string& name, const Shape& shape, DType type,
                                   const Reals& values) {
  return add_value({name, shape, type, {}, std::make_shared<Tensor>(type, values)});
}

void GraphBuilder::begin(const std::string& name, const std::string& type) {
  name_ = name.empty() ? type : name;
  type_ = type;
}

Value GraphBuilder::like(ValueId other) const {
  if (other == kAbsent) throw CaseError("inputs", "its first input is missing");
  return {name_, {}, graph_.values[other].dtype, graph_.values[other].quantization};
}

void GraphBuilder::add_node(Node node) {
  const bool is_constant = std::ranges::all_of(
      node.inputs, [&](ValueId value) { return value == kAbsent || graph_.values[value].constant; });
  if (is_constant && (node.c || node.host_op)) {
    Tensors tensors = constants_of(graph_);
    evaluate_on_host(node, graph_, tensors);
    for (const ValueId value : node.outputs) {
      if (value != kAbsent) graph_.values[value].constant = tensors[value];
    }
    return;
  }
  for (int serial = 2; !names_.insert(node.name).second; ++serial)
    node.name = fmt::format("{}#{}", name_, serial);
  graph_.nodes.push_back(std::move(node));
}

std::vector<ValueId> GraphBuilder::add_operator(Case c, const std::vector<ValueId>& inputs,
                                                std::vector<Value> outputs) {
  const OperatorInfo& info = c.op->info();
  if (inputs.size() > c.op->input_count() || outputs.size() > info.tensors.size() - c.op->input_count())
    throw CaseError("inputs", fmt::format("{} does not have so many inputs or outputs", info.name));
  Node node{name_, type_, inputs, {}, std::move(c)};
  for (Value& output : outputs) node.outputs.push_back(graph_.add(std::move(output)));
  std::vector<ValueId> made = node.outputs;
  complete_case(node, graph_);
  const std::vector<TensorSpec> specs = node.c->op->tensors(*node.c);
  // Broadcasting gives the highest rank among the operands, whatever the case has made of them.
  std::size_t rank = 0;
  for (const ValueId input : inputs)
    rank = std::max(rank, input == kAbsent ? 0 : graph_.values[input].shape.size());
  std::vector<Value> stated(graph_.values.end() - std::ssize(made), graph_.values.end());
  graph_.values.resize(graph_.values.size() - made.size());
  for (std::size_t output = 0; output < made.size(); ++output) {
    const TensorSpec& spec = specs[node.inputs.size() + output];
    Value& value = stated[output];
    if (value.dtype != spec.dtype)
      throw CaseError("dtype", fmt::format("{} would be {}, not {}", value.name, traits(spec.dtype).name,
                                           traits(value.dtype).name));
    value.shape = spec.shape;
    if (node.is("elementwise") || node.is("activation")) {
      value.shape.clear();
      for (std::size_t dimension = rank; dimension-- > 0;)
        value.shape.push_back(extent_from_last(spec.shape, dimension));
    }
    add_value(std::move(value));
  }
  add_node(std::move(node));
  return made;
}

ValueId GraphBuilder::add_host_op(HostOp host_op, const std::vector<ValueId>& inputs,
                                  std::optional<Value> output) {
  if (!output) output = like(inputs.at(0));
  output->shape = host_op.shape;
  const ValueId made = add_value(std::move(*output));
  add_node({name_, type_, inputs, {made}, std::nullopt, std::move(host_op)});
  return made;
}

void GraphBuilder::add_unknown(const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs) {
  add_node({name_, type_, inputs, outputs});
}

ValueId GraphBuilder::activate(ValueId input, const Activation& activation) {
  Case c = default_case(operator_named("activation"));
  c.activation = activation;
  return add_operator(std::move(c), {input});
}

ValueId GraphBuilder::combine(const std::string& function, ValueId left, ValueId right) {
  Case c = default_case(operator_named("elementwise"));
  c.fields["function"] = function;
  return add_operator(std::move(c), {left, right});
}

}  // namespace fuselab
