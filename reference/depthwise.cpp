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

  void for_each_output(const Case& c, const Visit& visit) const override {
    const Image weights = filters(c);
    const std::int64_t multiplier = c.count("depth_multiplier");
    const std::int64_t step = Image::of(c).channel_step();
    const auto run_at = [&](std::int64_t pixel, std::int64_t row, std::int64_t column, std::int64_t channel) {
      return Run{pixel + channel / multiplier * step, weights.index(0, row, column, channel)};
    };
    slide_over(c, weights.c, run_at, visit);
  }
};

}  // namespace

const Operator& depthwise_operator() {
  static const Depthwise instance;
  return instance;
}

}  // namespace fuselab
