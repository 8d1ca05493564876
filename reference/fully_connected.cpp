#include "reference/common/weighted.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

class FullyConnected final : public WeightedOperator {
 public:
  FullyConnected()
      : WeightedOperator("fully_connected", "dst = f(src * transposed weights + bias), each sample flattened",
                         {{"out_channels", FieldKind::count}, flag_field("has_bias")}, {}) {}

  std::int64_t terms(const Case& c) const override { return element_count(c.shape) / c.shape.front(); }

  std::vector<Axis> axes(const Case& c) const override {
    std::vector<Axis> axes = plain_axes(c.shape);
    for (Axis& axis : axes) axis.large = 1;
    axes.front() = {.value = c.shape.front(), .sweep = 9, .small = 2, .vector_and_tail = 5, .large = 1031};
    axes.push_back(
        {.value = c.count("out_channels"), .sweep = 33, .small = 3, .vector_and_tail = 19, .large = 1021});
    return axes;
  }

  void resize(Case& c, const Shape& extents) const override {
    c.shape.assign(extents.begin(), extents.end() - 1);
    c.fields["out_channels"] = extents.back();
  }

 private:
  Shapes shapes(const Case& c) const override {
    if (c.shape.size() < 2)
      throw CaseError("shape", "fully_connected needs the batch first, as in [1, 1024]");
    const std::int64_t channels = c.count("out_channels");
    const auto spec = [&](const Shape& shape) { return TensorSpec{shape, c.dtype, Layout::samples}; };
    return {spec(c.shape), spec({channels, terms(c)}), spec({c.shape.front(), channels}), channels};
  }

  ProductLayout product_layout(const Case& c) const override {
    const std::int64_t channels = c.count("out_channels");
    const std::int64_t depth = terms(c);
    return {
        .outer = c.shape.front(),
        .channels = channels,
        .depth = depth,
        .channel_weights = depth,
        .group_channels = channels,
        .taps_at = [=](std::int64_t sample, std::vector<Tap>& taps) { taps.push_back({0, sample * depth}); }};
  }
};

}  // namespace

const Operator& fully_connected_operator() {
  static const FullyConnected instance;
  return instance;
}

}  // namespace fuselab
