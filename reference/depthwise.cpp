#include "reference/common/window.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

class Depthwise final : public WindowOperator {
 public:
  Depthwise()
      : WindowOperator("depthwise", "convolves each channel with its own filters",
                       {"depth_multiplier",
                        FieldKind::count,
                        std::int64_t{1},
                        {std::int64_t{1}, std::int64_t{2}, std::int64_t{3}}}) {}

  std::int64_t terms(const Case& c) const override { return element_count(c.extents("kernel_size")); }

 private:
  static Image filters(const Case& c) {
    const Shape& size = c.extents("kernel_size");
    return {1, size[0], size[1], Image::of(c).c * c.count("depth_multiplier"), layout_of(c)};
  }

  Shapes shapes(const Case& c) const override {
    const Image weights = filters(c);
    TensorSpec spec = weights.spec(c.dtype);
    spec.shape.erase(spec.shape.begin());
    return {Image::of(c).spec(c.dtype), spec, output_image(c, weights.c).spec(c.dtype), weights.c};
  }

  ProductLayout product_layout(const Case& c) const override {
    const Image weights = filters(c);
    ProductLayout layout = sliding_layout(c, weights, weights.c);
    layout.channel_weights = weights.channel_step();
    layout.group_inputs = Image::of(c).channel_step();
    layout.group_channels = c.count("depth_multiplier");
    return layout;
  }
};

}  // namespace

const Operator& depthwise_operator() {
  static const Depthwise instance;
  return instance;
}

}  // namespace fuselab
