#include "harness/model/output_check.h"

#include <algorithm>
#include <utility>

namespace fuselab {
namespace {

constexpr double kMostFirstDraws = 16;
constexpr double kWorkOfFirstDraws = 2e7;
constexpr int kMostOutputDraws = 32;

// An 8-bit result has at most one other right value, a step away. Unless `takes_every_step`, half of them
// stay, or else all draws would be alike.
Tensor moved_by_bound(const Expected& expected, const Tensor& truth, Random& random, bool takes_every_step) {
  Tensor tensor(expected.dtype, expected.size());
  for (std::int64_t index = 0; index < expected.size(); ++index) {
    // Moved inputs may leave a node's domain, as a mask of the lowest float does. One NaN would spread to all
    // outputs, and leave them no room at all.
    const double value = std::isnan(expected.canonical(index)) ? truth[index] : expected.canonical(index);
    const double bound = std::isfinite(expected.bound[index]) ? expected.bound[index] : 0;
    const double sign = random.sign();
    const double by = is_float(expected.dtype)                                    ? sign * bound
                      : expected.accepts(index, value + sign)                     ? sign
                      : takes_every_step && expected.accepts(index, value - sign) ? -sign
                                                                                  : 0;
    tensor.set(index, value + by);
  }
  return tensor;
}

}  // namespace

OutputBounds::OutputBounds(const Graph& graph, const Tensors& inputs, const Tensors& truth,
                           AllowancesOf allowances_of, std::uint64_t seed)
    : graph_(graph),
      inputs_(inputs),
      truth_(truth),
      allowances_of_(std::move(allowances_of)),
      random_(seed),
      bounds_(graph.outputs.size()) {
  double work = 1;
  for (const Node& node : graph.nodes) work += node.c ? multiply_adds(*node.c) : 0;
  while (draws_ < std::clamp(kWorkOfFirstDraws / work, 1.0, kMostFirstDraws)) draw();
}

void OutputBounds::draw() {
  Tensors tensors = inputs_;
  for (const Node& node : graph_.nodes) {
    if (!node.c) {
      evaluate_on_host(node, graph_, tensors);
      continue;
    }
    const TestVector test = test_vector_of(node, tensors, allowances_of_(node));
    for (std::size_t output = 0; output < node.outputs.size(); ++output) {
      if (const ValueId value = node.outputs[output]; value != kAbsent)
        tensors[value] = std::make_shared<Tensor>(
            moved_by_bound(test.tensors().outputs[output], *truth_[value], random_, draws_ == 0));
    }
  }
  for (std::size_t output = 0; output < bounds_.size(); ++output) {
    const ValueId value = graph_.outputs[output].second;
    for (std::int64_t index = 0; index < truth_[value]->size(); ++index) {
      const double distance = std::abs((*tensors[value])[index] - (*truth_[value])[index]);
      if (std::isfinite(distance)) bounds_[output] = std::max(bounds_[output], 2 * distance);
    }
  }
  ++draws_;
}

void OutputBounds::settle(const Tensors& actual) {
  for (std::size_t output = 0; output < bounds_.size(); ++output) {
    const Tensor& tensor = *actual[graph_.outputs[output].second];
    while (draws_ < kMostOutputDraws &&
           compare(tensor.bytes.data(), tensor.size(), expected(output)).wrong > 0)
      draw();
  }
}

Expected OutputBounds::expected(std::size_t output) const {
  const Tensor& truth = *truth_[graph_.outputs[output].second];
  Expected wanted{truth.dtype, truth.values(), Reals(truth.size(), bounds_[output]), {}};
  for (std::int64_t index = 0; index < truth.size(); ++index) {
    // The last host operator rounds once more, which a change too small to show in the draws may tip.
    wanted.bound[index] += !std::isfinite(truth[index]) ? kInfinity
                           : is_float(truth.dtype)      ? spacing(truth[index], truth.dtype)
                                                        : 0;
  }
  wanted.set_widest_ulps();
  return wanted;
}

}  // namespace fuselab
