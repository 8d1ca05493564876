#include "harness/model/output_check.h"

namespace fuselab {
namespace {

// In a small graph, one draw's moves may cancel.
constexpr double kMostDraws = 16;
constexpr double kWorkOfAllDraws = 2e7;

Tensor moved_by_bound(const Expected& expected, Random& random) {
  Tensor tensor(expected.dtype, expected.size());
  for (std::int64_t index = 0; index < expected.size(); ++index) {
    const double value = expected.canonical(index);
    const double bound = std::isfinite(expected.bound[index]) ? expected.bound[index] : 0;
    const double sign = random.sign();
    // An 8-bit result has at most one other right value, a step away.
    const double step = expected.accepts(index, value + sign)   ? sign
                        : expected.accepts(index, value - sign) ? -sign
                                                                : 0;
    tensor.set(index, value + (is_float(expected.dtype) ? sign * bound : step));
  }
  return tensor;
}

}  // namespace

Reals output_bounds(const Graph& graph, const Tensors& inputs, const Tensors& truth,
                    const std::function<Allowances(const Node&)>& allowances_of, std::uint64_t seed) {
  double work = 1;
  for (const Node& node : graph.nodes) work += node.c ? multiply_adds(*node.c) : 0;
  Random random(seed);
  Reals bounds(graph.outputs.size());
  for (int draw = 0; draw < std::clamp(kWorkOfAllDraws / work, 1.0, kMostDraws); ++draw) {
    Tensors tensors = inputs;
    for (const Node& node : graph.nodes) {
      if (!node.c) {
        evaluate_on_host(node, graph, tensors);
        continue;
      }
      const TestVector test = test_vector_of(node, tensors, allowances_of(node));
      for (std::size_t output = 0; output < node.outputs.size(); ++output) {
        if (node.outputs[output] != kAbsent)
          tensors[node.outputs[output]] =
              std::make_shared<Tensor>(moved_by_bound(test.tensors().outputs[output], random));
      }
    }
    for (std::size_t output = 0; output < bounds.size(); ++output) {
      const ValueId value = graph.outputs[output].second;
      for (std::int64_t index = 0; index < truth[value]->size(); ++index) {
        const double distance = std::abs((*tensors[value])[index] - (*truth[value])[index]);
        if (std::isfinite(distance)) bounds[output] = std::max(bounds[output], 2 * distance);
      }
    }
  }
  return bounds;
}

Expected expected_output(const Tensor& truth, double bound) {
  Expected expected{truth.dtype, truth.values(), Reals(truth.size(), bound), {}};
  for (std::int64_t index = 0; index < truth.size(); ++index) {
    // The last host operator rounds once more, which a change too small to show in the draws may tip.
    expected.bound[index] += !std::isfinite(truth[index]) ? kInfinity
                             : is_float(truth.dtype)      ? spacing(truth[index], truth.dtype)
                                                          : 0;
  }
  expected.set_widest_ulps();
  return expected;
}

}  // namespace fuselab
