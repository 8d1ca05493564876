#include "harness/model/fusion_rules.h"

#include <fmt/format.h>

#include "harness/model/host_evaluation.h"
#include "harness/spec/formula/definition.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

bool has_window(const Node& node) { return node.is("conv") || node.is("depthwise"); }

// The value between two nodes must be of no use to anyone else.
void require_private(const Graph& graph, const Uses& uses, ValueId value) {
  const std::string& name = graph.values[value].name;
  if (uses.is_output[value]) throw Refusal("{} is a graph output", name);
  if (const std::size_t count = uses.readers[value].size(); count > 1)
    throw Refusal("{} has {} consumers", name, count == 2 ? "two" : std::to_string(count));
}

void require_no_activation(const Node& producer) {
  if (const ActivationType type = producer.c.value().activation.type; type != ActivationType::identity)
    throw Refusal("an activation, {}, lies in between", traits(type).name);
}

void require_equal_quantization(const Value& one, const Value& other) {
  if (one.dtype != other.dtype || one.quantization != other.quantization)
    throw Refusal("{} and {} have unequal quantization", one.name, other.name);
}

void require_constant(const Graph& graph, ValueId value) {
  if (value != kAbsent && !graph.values[value].constant)
    throw Refusal("{} is not a constant", graph.values[value].name);
}

std::optional<Merger> pad_into_window(Graph& graph, const Uses& uses, std::size_t producer,
                                      std::size_t consumer) {
  const Node& pad = graph.nodes[producer];
  Node node = graph.nodes[consumer];
  if (!pad.is_host_op("pad") || !has_window(node) || node.inputs[0] != pad.outputs[0]) return std::nullopt;
  require_private(graph, uses, pad.outputs[0]);
  const std::optional<std::array<Shape, 2>>& zeros = pad.host_op.value().zeros;
  if (!zeros) throw Refusal("it pads with something other than zeros");
  require_equal_quantization(graph.values[pad.inputs[0]], graph.values[pad.outputs[0]]);
  Case& c = node.c.value();
  const auto& [before, after] = *zeros;
  const std::size_t channels = layout_of(c) == Layout::nchw ? 1 : 3;
  const std::size_t height = channels == 1 ? 2 : 1;
  if (before[0] + before[channels] + after[0] + after[channels] > 0)
    throw Refusal("it pads more than height and width");
  Shape pads{before[height], after[height], before[height + 1], after[height + 1]};
  const FieldValue& own = c.fields.at("padding");
  const Shape stated =
      own == FieldValue(std::string("same"))
          ? same_pads(Image::of(c), c.extents("kernel_size"), c.extents("stride"), c.extents("dilation"))
      : own == FieldValue(std::string("valid")) ? Shape(4)
                                                : std::get<Shape>(own);
  std::ranges::transform(pads, stated, pads.begin(), std::plus<>());
  c.fields.at("padding") = pads;
  node.inputs[0] = pad.inputs[0];
  return Merger{{producer, consumer}, std::move(node), consumer};
}

std::optional<Merger> fold_batch_norm(Graph& graph, const Uses& uses, std::size_t producer,
                                      std::size_t consumer) {
  Node node = graph.nodes[producer];
  const Node& norm = graph.nodes[consumer];
  if (!has_window(node) || !norm.is("batch_norm") || norm.inputs[0] != node.outputs[0]) return std::nullopt;
  require_private(graph, uses, node.outputs[0]);
  require_no_activation(node);
  if (node.is("conv") && (node.c->flag("has_residual") || node.c->flag("has_slopes")))
    throw Refusal("a residual or a PReLU lies in between");
  if (layout_of(*node.c) != layout_of(*norm.c)) throw Refusal("their layouts differ");
  Node fold{"",
            "",
            {node.inputs[1], node.inputs[2], norm.inputs[1], norm.inputs[2], norm.inputs[3], norm.inputs[4]}};
  for (const ValueId value : fold.inputs) require_constant(graph, value);

  Case& c = fold.c.emplace(default_case(operator_named("fold_batch_norm")));
  for (const auto& [name, value] : norm.c->fields) c.fields.at(name) = value;
  c.fields.at("into") = node.c->op->info().name;
  c.fields.at("has_bias") = node.inputs[2] != kAbsent;
  c.dtype = node.c->dtype;
  c.shape = node.c->op->tensors(*node.c)[1].shape;
  const TestVector folded = test_vector_of(fold, constants_of(graph), {});
  for (std::size_t output = 0; output < 2; ++output) {
    const Tensor tensor = canonical_tensor(folded.tensors().outputs[output]);
    if (!std::ranges::all_of(tensor.values(), [](double value) { return std::isfinite(value); }))
      throw Refusal("the folded weights would not fit {}", traits(c.dtype).name);
    node.inputs[1 + output] = graph.add({node.name + (output == 0 ? " folded weights" : " folded bias"),
                                         output == 0 ? c.shape : Shape{tensor.size()},
                                         c.dtype,
                                         {},
                                         std::make_shared<Tensor>(tensor)});
  }
  node.c->activation = norm.c->activation;
  node.outputs = norm.outputs;
  return Merger{{producer, consumer}, std::move(node), producer};
}

ValueId other_operand(const Node& node, ValueId value) {
  return node.inputs[node.inputs[0] == value ? 1 : 0];
}

// Whether the node has this optional input.
bool is_given(const Node& node, std::string_view tensor) {
  const int slot = node.c.value().op->tensor_index(tensor);
  return slot >= 0 && node.inputs[slot] != kAbsent;
}

// The consumer's other operand, if it is a constant with one value for each of the producer's channels, or
// one for all.
std::optional<Reals> by_channel(const Graph& graph, const Node& producer, const Node& consumer) {
  const Shape& shape = graph.values[producer.outputs[0]].shape;
  const Value& operand = graph.values[other_operand(consumer, producer.outputs[0])];
  if (!operand.constant || !is_float(operand.dtype) || shape.empty() ||
      graph.values[consumer.outputs[0]].shape != shape)
    return std::nullopt;
  const Case& c = producer.c.value();
  const std::size_t axis = has_window(producer) && layout_of(c) == Layout::nchw ? 1 : shape.size() - 1;
  const std::int64_t channels = shape[axis];
  if (producer.reshapes && channels != c.op->tensors(c).back().shape.back()) return std::nullopt;
  if (operand.constant->size() == 1) return Reals(channels, (*operand.constant)[0]);
  const bool runs_along =
      operand.constant->size() == channels && with_rank(operand.shape, shape.size())[axis] == channels;
  return runs_along ? std::optional(operand.constant->values()) : std::nullopt;
}

// The producer takes `value` as one more input, and the consumer's activation and output.
Merger with_input(const Graph& graph, const Uses& uses, std::size_t producer, std::size_t consumer,
                  std::string_view tensor, ValueId value) {
  Node node = graph.nodes[producer];
  require_private(graph, uses, node.outputs[0]);
  require_no_activation(node);
  if (is_given(node, "slopes")) throw Refusal("a PReLU lies in between");
  node.inputs[node.c.value().op->tensor_index(tensor)] = value;
  node.c.value().activation = graph.nodes[consumer].c.value().activation;
  node.outputs = graph.nodes[consumer].outputs;
  return {{producer, consumer}, std::move(node), consumer};
}

// An add by channel joins a bias, and likewise a mul gives a layer norm its gamma and a PReLU a conv its
// slopes.
std::optional<Merger> vector_into_producer(Graph& graph, const Uses& uses, std::size_t producer,
                                           std::size_t consumer) {
  const Node& node = graph.nodes[producer];
  const Node& next = graph.nodes[consumer];
  const bool is_norm = node.is("layer_norm");
  const bool has_bias = has_window(node) || node.is("fully_connected") || node.is("transposed_conv");
  const bool is_bare = is_norm && !is_given(node, "gamma") && !is_given(node, "beta");
  const std::string_view tensor =
      next.computes("add") && is_norm                                                  ? "beta"
      : next.computes("add") && has_bias                                               ? "bias"
      : next.computes("mul") && is_bare                                                ? "gamma"
      : next.computes("prelu") && node.is("conv") && next.inputs[0] == node.outputs[0] ? "slopes"
                                                                                       : "";
  std::optional<Reals> values = tensor.empty() ? std::nullopt : by_channel(graph, node, next);
  if (!values) return std::nullopt;
  const Case& c = node.c.value();
  if (const ValueId own = node.inputs[c.op->tensor_index(tensor)]; own != kAbsent) {
    require_constant(graph, own);
    std::ranges::transform(*values, graph.values[own].constant->values(), values->begin(), std::plus<>());
  }
  if (!std::ranges::all_of(*values, [&](double value) { return std::abs(value) <= traits(c.dtype).highest; }))
    throw Refusal("the {} would not be finite", tensor);
  const ValueId vector = graph.add({fmt::format("{} {}", node.name, tensor),
                                    {std::ssize(*values)},
                                    c.dtype,
                                    {},
                                    std::make_shared<Tensor>(c.dtype, *values)});
  return with_input(graph, uses, producer, consumer, tensor, vector);
}

std::optional<Merger> residual_into_conv(Graph& graph, const Uses& uses, std::size_t producer,
                                         std::size_t consumer) {
  const Node& conv = graph.nodes[producer];
  const Node& add = graph.nodes[consumer];
  if (!conv.is("conv") || !add.computes("add") || !is_float(conv.c.value().dtype) ||
      is_given(conv, "residual"))
    return std::nullopt;
  const ValueId other = other_operand(add, conv.outputs[0]);
  // A result with further readers is the skip connection itself.
  if (graph.values[other].shape != graph.values[conv.outputs[0]].shape ||
      uses.readers[conv.outputs[0]].size() > 1)
    return std::nullopt;
  return with_input(graph, uses, producer, consumer, "residual", other);
}

// The other operand of a node that reads `value`, as one coefficient for each element of a row.
ValueId coefficients_beside(Graph& graph, const Node& node, ValueId value) {
  const ValueId other = other_operand(node, value);
  require_constant(graph, other);
  const Value stated = graph.values[other];
  const Shape shape = graph.values[value].shape;
  const std::int64_t size = element_count(stated.shape);
  if (shape.empty() || stated.shape.size() > shape.size() ||
      (size != 1 && (size != shape.back() || size != stated.shape.back())))
    throw Refusal("no kernel: {} does not run along the fastest axis alone", stated.name);
  if (size == shape.back()) return other;
  return graph.add({stated.name,
                    {shape.back()},
                    stated.dtype,
                    {},
                    std::make_shared<Tensor>(stated.dtype, Reals(shape.back(), (*stated.constant)[0]))});
}

std::optional<Merger> add_mul_add(Graph& graph, const Uses& uses, std::size_t producer,
                                  std::size_t consumer) {
  const Node& add = graph.nodes[producer];
  const Node& mul = graph.nodes[consumer];
  if (!add.computes("add") || !mul.computes("mul")) return std::nullopt;
  const std::vector<std::size_t>& readers = uses.readers[mul.outputs[0]];
  const auto third =
      std::ranges::find_if(readers, [&](std::size_t reader) { return graph.nodes[reader].computes("add"); });
  if (third == readers.end()) return std::nullopt;
  const Node& last = graph.nodes[*third];
  require_private(graph, uses, mul.outputs[0]);
  require_no_activation(add);
  require_no_activation(mul);
  // The fused form has one rounding, and would lose the saturation of the two values in between.
  if (!is_float(add.c->dtype))
    throw Refusal("the values in between have a quantization or a range of their own");
  const ValueId sum = add.outputs[0];
  // The sum may have other readers, since the fused node can write it too.
  const bool keeps_sum = uses.is_output[sum] || uses.readers[sum].size() > 1;
  Node node{add.name,
            add.type,
            {add.inputs[0], add.inputs[1], coefficients_beside(graph, mul, sum),
             coefficients_beside(graph, last, mul.outputs[0])},
            {last.outputs[0], keeps_sum ? sum : kAbsent},
            default_case(operator_named("add_mul_add"))};
  node.c->activation = last.c->activation;
  return Merger{{producer, consumer, *third}, std::move(node), producer};
}

// YOLO's own activation passes over some channels, and a formula may have its own anywhere, as a GLU does.
bool ends_with_activation(const Node& node) {
  const Operator& op = *node.c.value().op;
  const Definition* definition = definition_of(op);
  if (definition == nullptr) return op.info().takes_activation && !node.is("activation") && !node.is("yolo");
  std::int64_t calls = 0;
  bool is_last = false;
  for (const Statement& statement : definition->statements) {
    if (statement.in_form) continue;
    for_each_term(statement.value,
                  [&](const Term& term) { calls += term.operation == &kActivation ? 1 : 0; });
    is_last |= statement.output == op.input_count() && statement.value.operation == &kActivation;
  }
  return is_last && calls == 1 && node.outputs.size() == 1;
}

std::optional<Merger> activation_into_producer(Graph& graph, const Uses& uses, std::size_t producer,
                                               std::size_t consumer) {
  Node node = graph.nodes[producer];
  const Node& activation = graph.nodes[consumer];
  if (!node.c || !ends_with_activation(node) || !activation.is("activation")) return std::nullopt;
  require_private(graph, uses, node.outputs[0]);
  require_no_activation(node);
  require_equal_quantization(graph.values[node.outputs[0]], graph.values[activation.outputs[0]]);
  if (node.c->op->info().is_formula() && is_quantized(graph.values[node.outputs[0]].dtype))
    throw Refusal("no kernel: {} knows no scale", node.c->op->info().name);
  if (!is_float(node.c->dtype) && !activation.c->activation.only_clamps())
    throw Refusal("no kernel: on 8-bit values, only a clamp gives the same result fused");
  node.c->activation = activation.c->activation;
  node.outputs[0] = activation.outputs[0];
  return Merger{{producer, consumer}, std::move(node), producer};
}

}  // namespace

const std::vector<FusionRule>& fusion_rules() {
  static const std::vector<FusionRule> rules{{"layer_norm", layer_norm_in_steps},
                                             {"steps", activation_in_steps},
                                             {"pad", pad_into_window},
                                             {"batch_norm", fold_batch_norm},
                                             {"bias", vector_into_producer},
                                             {"residual", residual_into_conv},
                                             {"add_mul_add", add_mul_add},
                                             {"activation", activation_into_producer}};
  return rules;
}

}  // namespace fuselab
