#include "harness/model/graph.h"

#include <fmt/format.h>

#include "harness/spec/operators.h"

namespace fuselab {
namespace {

Shape at_least_one_axis(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

// To a formula, 8-bit values are the integers that are stored.
DType type_seen_by(const Operator& op, DType type) {
  if (!op.info().is_formula() || !is_quantized(type)) return type;
  return traits(type).lowest < 0 ? DType::s8 : DType::u8;
}

void take_sizes_from_weights(Case& c, const Shape& weights) {
  const bool is_depthwise = c.fields.contains("depth_multiplier");
  if (!is_depthwise) c.fields["out_channels"] = at_least_one_axis(weights).front();
  if (c.op->find_field("kernel_size") == nullptr) return;
  // ONNX keeps depthwise weights as [K, 1, Kh, Kw].
  const Image filters = Image::of(at_least_one_axis(weights), layout_of(c));
  c.fields["kernel_size"] = Shape{filters.h, filters.w};
  if (is_depthwise)
    c.fields.at("depth_multiplier") = std::max<std::int64_t>(1, filters.n * filters.c / Image::of(c).c);
}

}  // namespace

void Value::set_constant(Exacts values) {
  constant = std::make_shared<Tensor>(dtype, stored_values(values, *type));
  exact = storage_fault(values, *type) ? std::make_shared<Exacts>(std::move(values)) : nullptr;
}

Exacts Value::exact_values() const {
  if (exact) return *exact;
  const Reals values = constant->values();
  return {values.begin(), values.end()};
}

void require_storable(const Value& value) {
  if (value.exact) throw CaseError("", value.name + ": " + storage_fault(*value.exact, *value.type).value());
}

void require_elements(const Value& value) {
  if (element_count(value.shape) == 0)
    throw CaseError("", value.name + " has no elements, and fuselab computes no empty tensors");
}

Uses::Uses(const Graph& graph)
    : producer(graph.values.size()), readers(graph.values.size()), is_output(graph.values.size()) {
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    for (const ValueId value : graph.nodes[position].inputs) {
      if (value != kAbsent) readers[value].push_back(position);
    }
    for (const ValueId value : graph.nodes[position].outputs) {
      if (value != kAbsent) producer[value] = position;
    }
  }
  for (const auto& [name, value] : graph.outputs) is_output[value] = true;
}

void remove_unread_nodes(Graph& graph) {
  std::vector<bool> is_read = Uses(graph).is_output;
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    // Nodes that were left out may have read it, and its kernel can still be checked.
    const bool may_go = graph.unknown.empty() || node->host_op;
    if (may_go && std::ranges::none_of(node->outputs,
                                       [&](ValueId value) { return value != kAbsent && is_read[value]; }))
      continue;
    for (const ValueId value : node->inputs) {
      if (value != kAbsent) is_read[value] = true;
    }
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

void complete_case(Node& node, const Graph& graph) {
  Case& c = node.c.value();
  const std::vector<TensorName>& names = c.op->info().tensors;
  node.inputs.resize(c.op->input_count(), kAbsent);
  node.outputs.resize(names.size() - node.inputs.size(), kAbsent);
  std::vector<ValueId> ids = node.inputs;
  ids.insert(ids.end(), node.outputs.begin(), node.outputs.end());
  c.quantization.clear();
  for (std::size_t slot = 0; slot < ids.size(); ++slot) {
    const std::string& name = names[slot].name;
    if (c.fields.contains("has_" + name)) {
      c.fields.at("has_" + name) = ids[slot] != kAbsent;
    } else if (ids[slot] == kAbsent && names[slot].role != Role::derived) {
      throw CaseError(name, fmt::format("{} needs the tensor {}", c.op->info().name, name));
    }
    if (ids[slot] == kAbsent) continue;
    const Value& value = graph.values[ids[slot]];
    const DType type = type_seen_by(*c.op, value.dtype);
    // A formula may start with its indices.
    if (slot == 0 || (c.op->info().is_formula() && !is_float(c.dtype) && is_float(type))) c.dtype = type;
    if (slot == 0 && !node.reshapes) c.shape = at_least_one_axis(value.shape);
    if (name == "rhs" && node.is("elementwise")) c.fields.at("rhs_shape") = at_least_one_axis(value.shape);
    if (name == "weights" && c.op->info().has_quantized_weights) take_sizes_from_weights(c, value.shape);
    if (is_quantized(type) && !value.quantization)
      throw CaseError(name, value.name + " needs a scale and a zero point");
    if (is_quantized(type)) c.quantization[name] = *value.quantization;
  }
  c.op->canonicalize(c);
  const std::vector<TensorSpec> specs = c.op->tensors(c);
  for (std::size_t slot = 0; slot < ids.size(); ++slot) {
    if (ids[slot] == kAbsent) continue;
    const Value& value = graph.values[ids[slot]];
    const bool is_output = slot >= node.inputs.size();
    const bool fits = node.reshapes ? element_count(value.shape) == specs[slot].size()
                                    : same_extents(value.shape, specs[slot].shape);
    if (type_seen_by(*c.op, value.dtype) == specs[slot].dtype && (is_output || fits)) continue;
    if (is_output)
      throw CaseError("dtype", fmt::format("{} would be {}, not {}", value.name,
                                           traits(specs[slot].dtype).name, traits(value.dtype).name));
    throw CaseError(names[slot].name,
                    fmt::format("{} is {} {}, but as {} it must be {} {}", value.name,
                                traits(value.dtype).name, shape_text(value.shape), names[slot].name,
                                traits(specs[slot].dtype).name, shape_text(specs[slot].shape)));
  }
}

const Operator& operator_named(std::string_view name) {
  const Operator* op = find_builtin_operator(std::string(name));
  if (op == nullptr)
    throw std::runtime_error(fmt::format("the shipped operator file {}.json is missing", name));
  return *op;
}

FieldValue number_field(float number) {
  if (!std::isfinite(number)) throw CaseError("", fmt::format("{} is no finite number", number));
  if (std::abs(number) < 0x1p53F && number == std::floor(number)) return static_cast<std::int64_t>(number);
  return std::strtod(fmt::format("{}", number).c_str(), nullptr);
}

}  // namespace fuselab
