// The fusion rules for what exporters write out in steps.
#include <set>

#include "harness/model/fusion_rules.h"
#include "harness/model/host_evaluation.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// A gelu through tanh takes nine.
constexpr std::size_t kMostSteps = 12;

using Steps = std::set<std::size_t>;

std::optional<double> scalar_of(const Value& value) {
  return value.constant && value.constant->size() == 1 ? std::optional((*value.constant)[0]) : std::nullopt;
}

// One node in place of the steps, which reads `input` and writes what the last of them does.
Merger joined_steps(const Graph& graph, const Uses& uses, const Steps& steps, ValueId input, Case c) {
  const std::size_t last = *steps.rbegin();
  for (const std::size_t step : steps) {
    const ValueId value = graph.nodes[step].outputs[0];
    const auto is_step = [&](std::size_t reader) { return steps.contains(reader); };
    if (step != last && (uses.is_output[value] || !std::ranges::all_of(uses.readers[value], is_step)))
      throw Refusal("{} is needed outside the steps", graph.values[value].name);
  }
  const Node& first = graph.nodes[*steps.begin()];
  Node node{first.name, first.type, {input}, graph.nodes[last].outputs, std::move(c)};
  node.reshapes = node.c.value().op->info().is_formula();
  return {{steps.begin(), steps.end()}, std::move(node), last};
}

// Whether it works element by element on floats, with no constant but single numbers.
bool is_step_of_activation(const Graph& graph, const Node& node) {
  const Value& output = graph.values[node.outputs[0]];
  const auto suits = [&](ValueId input) {
    const Value& value = graph.values[input];
    return value.dtype == output.dtype &&
           (value.constant ? scalar_of(value).has_value() : value.shape == output.shape);
  };
  return (node.is("activation") || node.is("elementwise") || (node.host_op && node.host_op->is_pointwise)) &&
         is_float(output.dtype) && std::ranges::all_of(node.inputs, suits);
}

// Close together where activations bend, and then through every power of two.
Tensor trial_points(DType type) {
  Reals points{0};
  for (int step = 1; step < 100; ++step) points.insert(points.end(), {step * 0.083, step * -0.083});
  for (int exponent = -12; std::ldexp(1, exponent) < traits(type).highest; ++exponent)
    points.insert(points.end(), {std::ldexp(1, exponent), std::ldexp(-1, exponent)});
  return {type, points};
}

// What the steps make of these values of their input.
Tensor result_of_steps(const Graph& graph, const Steps& steps, ValueId input, const Tensor& points) {
  Tensors tensors(graph.values.size());
  tensors[input] = std::make_shared<Tensor>(points);
  for (const std::size_t step : steps) {
    Node node = graph.nodes[step];
    for (const ValueId value : node.inputs) {
      if (const std::optional<double> number = scalar_of(graph.values[value]))
        tensors[value] = std::make_shared<Tensor>(points.dtype, Reals(points.size(), *number));
    }
    if (node.c) node.c->shape = {points.size()};
    if (node.is("elementwise")) node.c.value().fields.at("rhs_shape") = Shape{};
    evaluate_on_host(node, graph, tensors);
  }
  return *tensors[graph.nodes[*steps.rbegin()].outputs[0]];
}

// Exporters order the steps in many ways, so they are known by their values: the steps are an activation if
// they would pass as its kernel.
std::optional<Case> activation_of_steps(const Graph& graph, const Steps& steps, ValueId input) {
  using enum ActivationType;
  std::vector<Activation> candidates{
      {hard_swish}, {gelu}, {gelu_tanh}, {swish, 1}, {hard_sigmoid, 1.0F / 6, 0.5F}};
  for (const ValueId value : graph.nodes[*steps.begin()].inputs) {
    if (const std::optional<double> gain = scalar_of(graph.values[value]);
        gain && std::isfinite(*gain) && *gain > 0)
      candidates.push_back({swish, static_cast<float>(*gain)});
  }
  const Tensor points = trial_points(graph.values[input].dtype);
  const Tensor results = result_of_steps(graph, steps, input, points);
  Case c = default_case(operator_named("activation"));
  c.dtype = points.dtype;
  c.shape = {points.size()};
  std::optional<Case> best;
  double least_error = kInfinity;
  for (const Activation& candidate : candidates) {
    c.activation = candidate;
    Expected expected =
        c.op->evaluate(c, {points}, Arithmetic({.half_arithmetic = c.dtype == DType::f16})).front();
    double error = 0;
    for (std::int64_t index = 0; index < results.size(); ++index) {
      // The steps may overflow far out, where the activation does not.
      const bool is_far = std::abs(points[index]) > 16;
      if (is_far && !std::isfinite(results[index])) expected.bound[index] = kInfinity;
      if (!is_far) error += std::abs(results[index] - expected.value[index]);
    }
    if (compare(results.bytes.data(), results.size(), expected).wrong == 0 && error < least_error)
      std::tie(best, least_error) = std::pair(c, error);
  }
  return best;
}

}  // namespace

std::optional<Merger> activation_in_steps(Graph& graph, const Uses& uses, std::size_t producer,
                                          std::size_t consumer) {
  if (!graph.nodes[consumer].is("elementwise")) return std::nullopt;
  // Backwards, always through the latest value, until all that the steps read is one.
  Steps steps;
  std::set<ValueId> read;
  for (std::optional<std::size_t> next = consumer;
       next && steps.size() < kMostSteps && is_step_of_activation(graph, graph.nodes[*next]);) {
    // Of the edges into the last step, only one is followed.
    if (steps.size() == 1 && *next != producer) break;
    steps.insert(*next);
    read.erase(graph.nodes[*next].outputs[0]);
    std::ranges::copy_if(graph.nodes[*next].inputs, std::inserter(read, read.end()),
                         [&](ValueId value) { return !graph.values[value].constant; });
    if (read.size() == 1 && steps.size() > 1) {
      if (std::optional<Case> c = activation_of_steps(graph, steps, *read.begin()))
        return joined_steps(graph, uses, steps, *read.begin(), std::move(*c));
    }
    next.reset();
    for (const ValueId value : read) next = std::max(next, uses.producer[value]);
  }
  return std::nullopt;
}

// d = x - mean(x), and then d / sqrt(mean(d * d) + epsilon), with the means along the last axis.
std::optional<Merger> layer_norm_in_steps(Graph& graph, const Uses& uses, std::size_t producer,
                                          std::size_t consumer) {
  const Node& last = graph.nodes[consumer];
  const Node& centring = graph.nodes[producer];
  const ValueId centred = centring.outputs[0];
  const Value& value = graph.values[centred];
  if (!centring.computes("sub") ||
      !(last.computes("mul") || (last.computes("div") && last.inputs[0] == centred)) ||
      !is_float(value.dtype) || value.shape.empty() || graph.values[last.outputs[0]].shape != value.shape)
    return std::nullopt;
  Steps steps{producer, consumer};
  const Node nothing{};
  const auto source_of = [&](ValueId made) -> const Node& {
    const std::optional<std::size_t> position = uses.producer[made];
    return position ? graph.nodes[*steps.insert(*position).first] : nothing;
  };
  Shape of_means = value.shape;
  of_means.back() = 1;
  const auto is_mean = [&](const Node& node) {
    return node.is_host_op("mean") && graph.values[node.inputs[0]].shape == value.shape &&
           graph.values[node.outputs[0]].shape == of_means;
  };
  const auto is_activation = [](const Node& node, ActivationType type) {
    return node.is("activation") && node.c.value().activation.type == type;
  };
  const Node& mean = source_of(centring.inputs[1]);
  if (!is_mean(mean) || mean.inputs[0] != centring.inputs[0]) return std::nullopt;
  const Node* root = &source_of(last.inputs[last.inputs[0] == centred ? 1 : 0]);
  if (last.computes("mul")) {
    if (!root->computes("div") || scalar_of(graph.values[root->inputs[0]]) != 1) return std::nullopt;
    root = &source_of(root->inputs[1]);
  }
  if (!is_activation(*root, ActivationType::sqrt)) return std::nullopt;
  const Node& sum = source_of(root->inputs[0]);
  if (!sum.computes("add")) return std::nullopt;
  const std::size_t side = graph.values[sum.inputs[0]].constant ? 0 : 1;
  const std::optional<double> epsilon = scalar_of(graph.values[sum.inputs[side]]);
  const Node& variance = source_of(sum.inputs[1 - side]);
  if (!epsilon || !std::isfinite(*epsilon) || !is_mean(variance)) return std::nullopt;
  const Node& square = source_of(variance.inputs[0]);
  const bool squares = is_activation(square, ActivationType::square) ||
                       (square.computes("mul") && square.inputs[1] == centred) ||
                       (square.computes("pow") && scalar_of(graph.values[square.inputs[1]]) == 2);
  const auto has_activation = [&](std::size_t step) {
    return step != consumer && graph.nodes[step].is("elementwise") &&
           graph.nodes[step].c.value().activation != Activation{};
  };
  if (!squares || square.inputs[0] != centred || std::ranges::any_of(steps, has_activation))
    return std::nullopt;
  Case c = default_case(operator_named("layer_norm"));
  c.shape = {element_count(of_means), value.shape.back()};
  c.fields.at("epsilon") = number_field(static_cast<float>(*epsilon));
  c.activation = last.c.value().activation;
  return joined_steps(graph, uses, steps, centring.inputs[0], std::move(c));
}

}  // namespace fuselab
