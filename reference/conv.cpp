#include "reference/common/window.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

class Conv final : public WindowOperator {
 public:
  Conv() : WindowOperator("conv", "2-D convolution", {"out_channels", FieldKind::count}) {}

  std::int64_t terms(const Case& c) const override {
    return element_count(c.extents("kernel_size")) * Image::of(c).c;
  }

  std::vector<Axis> axes(const Case& c) const override {
    std::vector<Axis> axes = WindowOperator::axes(c);
    axes.back().small = 3;
    axes.back().large = 1;
    axes.push_back({.value = c.count("out_channels"),
                    .sweep = layout_of(c) == Layout::nhwc ? 33 : 17,
                    .small = 2,
                    .vector_and_tail = 21,
                    .large = 17});
    return axes;
  }

  void resize(Case& c, const Shape& extents) const override {
    WindowOperator::resize(c, extents);
    c.fields["out_channels"] = extents.back();
  }

 private:
  static Image filters(const Case& c) {
    const Shape& size = c.extents("kernel_size");
    return {c.count("out_channels"), size[0], size[1], Image::of(c).c, layout_of(c)};
  }

  Shapes shapes(const Case& c) const override {
    const Image weights = filters(c);
    return {Image::of(c).spec(c.dtype), weights.spec(c.dtype), output_image(c, weights.n).spec(c.dtype),
            weights.n};
  }

  void for_each_output(const Case& c, const Visit& visit) const override {
    const Image weights = filters(c);
    const std::int64_t step = Image::of(c).channel_step();
    const auto run_at = [&](std::int64_t pixel, std::int64_t row, std::int64_t column, std::int64_t channel) {
      return Run{pixel, weights.index(channel, row, column, 0), weights.c, step, weights.channel_step()};
    };
    slide_over(c, weights.n, run_at, visit);
  }
};

}  // namespace

const Operator& conv_operator() {
  static const Conv instance;
  return instance;
}

}  // namespace fuselab
