#include "harness/model/fusion_proof.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

namespace fuselab {
namespace {

Expected result_of_part(const Node& part, const Graph& model, Tensors tensors) {
  if (part.c) return std::move(test_vector_of(part, tensors, {}).tensors_to_change().outputs.front());
  evaluate_on_host(part, model, tensors);
  const Tensor& result = *tensors[part.outputs.front()];
  return {result.dtype, result.values(), Reals(result.size()), {}};
}

// How far each of the parts' values may lie from what one step without roundings would give.
std::map<ValueId, Reals> slack_of(const Node& node, const Graph& model, const Tensors& truth) {
  std::map<ValueId, Reals> slack;
  for (const std::size_t source : node.sources) {
    const Node& part = model.nodes[source];
    // Padding rounds nothing.
    if (part.is_host_op("pad")) continue;
    const Tensor& result = *truth[part.outputs.front()];
    Reals own(result.size());
    std::set<ValueId> inner;
    std::ranges::copy_if(part.inputs, std::inserter(inner, inner.end()),
                         [&](ValueId value) { return slack.contains(value); });
    // Every part after the first that computes works element by element or takes a mean, so the corners of
    // its inputs' intervals show what those intervals do.
    for (unsigned corner = 0; !inner.empty() && corner < 1U << inner.size(); ++corner) {
      Tensors moved = truth;
      for (unsigned sides = corner; const ValueId value : inner) {
        const double side = std::exchange(sides, sides / 2) % 2 == 0 ? -1 : 1;
        Reals input = truth[value]->values();
        std::ranges::transform(input, slack[value], input.begin(),
                               [&](double real, double by) { return real + side * by; });
        moved[value] = std::make_shared<Tensor>(truth[value]->dtype, input);
      }
      const Expected expected = result_of_part(part, model, std::move(moved));
      for (std::int64_t index = 0; index < result.size(); ++index) {
        const double change = std::abs(expected.value[index] - result[index]) + expected.bound[index];
        own[index] = std::max(own[index], std::isnan(change) ? kInfinity : change);
      }
    }
    for (std::int64_t index = 0; index < result.size(); ++index)
      own[index] += spacing(result[index], result.dtype);
    slack[part.outputs.front()] = std::move(own);
  }
  return slack;
}

}  // namespace

std::optional<std::string> disprove_fusion(const Node& node, const TestVector& fused, const Graph& model,
                                           const Tensors& truth) {
  const DType type = node.c.value().dtype;
  const std::map<ValueId, Reals> slack =
      is_float(type) ? slack_of(node, model, truth) : std::map<ValueId, Reals>{};
  // Folded weights are rounded to their type, which a bound in float arithmetic does not cover for 16 bits.
  const std::vector<Expected> in_half =
      is_float(type) && traits(type).bytes == 2
          ? node.c->op->evaluate(*node.c, fused.tensors().inputs, Arithmetic({.half_arithmetic = true}))
          : std::vector<Expected>{};
  const double coarseness = in_half.empty() ? 1 : traits(type).epsilon / traits(DType::f16).epsilon;
  const std::vector<Expected> of_last =
      is_float(type) ? std::vector<Expected>{}
                     : test_vector_of(model.nodes[node.sources.back()], truth, {}).tensors().outputs;
  for (std::size_t output = 0; output < node.outputs.size(); ++output) {
    if (node.outputs[output] == kAbsent) continue;
    const Expected& expected = (in_half.empty() ? fused.tensors().outputs : in_half)[output];
    const Tensor& unfused = *truth[node.outputs[output]];
    for (std::int64_t index = 0; index < unfused.size(); ++index) {
      // Where the model's own values overflow, a fused node may do better.
      const bool agrees =
          !is_float(type)
              ? of_last[output].accepts(index, expected.canonical(index))
              : !std::isfinite(unfused[index]) ||
                    is_acceptable(unfused[index], expected.value[index],
                                  coarseness * expected.bound[index] + slack.at(node.outputs[output])[index],
                                  type);
      if (agrees) continue;
      const Value& value = model.values[node.outputs[output]];
      return fmt::format("fused, {}[{}] is {}, but the model's own nodes give {}", value.name,
                         fmt::join(coordinates_of(index, value.shape), ","), expected.canonical(index),
                         unfused[index]);
    }
  }
  return std::nullopt;
}

}  // namespace fuselab
