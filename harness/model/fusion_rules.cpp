#include "harness/model/fusion_rules.h"

#include <fmt/format.h>

#include "harness/model/host_evaluation.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

bool has_window(const Node& node) { return node.is("conv") || node.is("depthwise"); }
bool computes(const Node& node, std::string_view function) {
  return node.is("elementwise") && node.c->choice("function") == function;
}

// The value between two nodes must be of no use to anyone else.
void require_private(const Graph& graph, const Uses& uses, ValueId value) {
  const std::string& name = graph.values[value].name;
  if (uses.is_output[value]) throw Refusal(name + " is a graph output");
  if (const std::size_t count = uses.readers[value].size(); count > 1)
    throw Refusal(fmt::format("{} has {} consumers", name, count == 2 ? "two" : std::to_string(count)));
}

void require_no_activation(const Node& producer) {
  if (const ActivationType type = producer.c.value().activation.type; type != ActivationType::identity)
    throw Refusal(fmt::format("an activation, {}, lies in between", traits(type).name));
}

void require_equal_quantization(const Value& one, const Value& other) {
  if (one.dtype != other.dtype || one.quantization != other.quantization)
    throw Refusal(fmt::format("{} and {} have unequal quantization", one.name, other.name));
}

void require_constant(const Graph& graph, ValueId value) {
  if (value != kAbsent && !graph.values[value].constant)
    throw Refusal(graph.values[value].name + " is not a constant");
}

std::optional<Merger> pad_into_window(Graph& graph, const Uses& uses, std::size_t producer,
                                      std::size_t consumer) {
  const Node& pad = graph.nodes[producer];
  Node node = graph.nodes[consumer];
  if (!pad.host_op || pad.host_op->name != "pad" || !has_window(node) || node.inputs[0] != pad.outputs[0])
    return std::nullopt;
  require_private(graph, uses, pad.outputs[0]);
  if (!pad.host_op->zeros) throw Refusal("it pads with something other than zeros");
  require_equal_quantization(graph.values[pad.inputs[0]], graph.values[pad.outputs[0]]);
  Case& c = node.c.value();
  const auto& [before, after] = *pad.host_op->zeros;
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
    const Tensor tensor = canonical_tensor(folded.tensors.outputs[output]);
    if (!std::ranges::all_of(tensor.values(), [](double value) { return std::isfinite(value); }))
      throw Refusal(fmt::format("the folded weights would not fit {}", traits(c.dtype).name));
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

// The other operand of a node that reads `value`, as one coefficient for each element of a row.
ValueId coefficients_beside(Graph& graph, const Node& node, ValueId value) {
  const ValueId other = node.inputs[node.inputs[0] == value ? 1 : 0];
  require_constant(graph, other);
  const Value stated = graph.values[other];
  const Shape shape = graph.values[value].shape;
  const std::int64_t size = element_count(stated.shape);
  if (shape.empty() || stated.shape.size() > shape.size() ||
      (size != 1 && (size != shape.back() || size != stated.shape.back())))
    throw Refusal("no kernel: " + stated.name + " does not run along the fastest axis alone");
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
  if (!computes(add, "add") || !computes(mul, "mul")) return std::nullopt;
  const std::vector<std::size_t>& readers = uses.readers[mul.outputs[0]];
  const auto third =
      std::ranges::find_if(readers, [&](std::size_t reader) { return computes(graph.nodes[reader], "add"); });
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

std::optional<Merger> activation_into_producer(Graph& graph, const Uses& uses, std::size_t producer,
                                               std::size_t consumer) {
  Node node = graph.nodes[producer];
  const Node& activation = graph.nodes[consumer];
  // YOLO's own activation passes over some channels.
  if (!node.c || !node.c->op->info().takes_activation || node.is("activation") || node.is("yolo") ||
      !activation.is("activation"))
    return std::nullopt;
  require_private(graph, uses, node.outputs[0]);
  require_no_activation(node);
  require_equal_quantization(graph.values[node.outputs[0]], graph.values[activation.outputs[0]]);
  if (!is_float(node.c->dtype) && !activation.c->activation.only_clamps())
    throw Refusal("no kernel: on 8-bit values, only a clamp gives the same result fused");
  node.c->activation = activation.c->activation;
  node.outputs[0] = activation.outputs[0];
  return Merger{{producer, consumer}, std::move(node), producer};
}

}  // namespace

const std::vector<FusionRule>& fusion_rules() {
  static const std::vector<FusionRule> rules{{"pad", pad_into_window},
                                             {"batch_norm", fold_batch_norm},
                                             {"add_mul_add", add_mul_add},
                                             {"activation", activation_into_producer}};
  return rules;
}

}  // namespace fuselab
