#include <fmt/format.h>

#include "reference/common/window.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

std::vector<Field> opt_in_fields() {
  // The last has enough groups for a kernel that runs vectors along them.
  const std::vector<FieldValue> groups{std::int64_t{1}, std::int64_t{2}, std::int64_t{3}, std::int64_t{19}};
  std::vector<Field> fields{{"groups", FieldKind::count, groups.front(), groups},
                            {"has_residual", FieldKind::flag, false, {false, true}},
                            {"has_slopes", FieldKind::flag, false, {false, true}}};
  for (Field& field : fields) field.opt_in = true;
  return fields;
}

class Conv final : public WindowOperator {
 public:
  Conv() : WindowOperator("conv", "2-D convolution", {"out_channels", FieldKind::count}, opt_in_fields()) {}

  std::int64_t terms(const Case& c) const override {
    return element_count(c.extents("kernel_size")) * filters(c).c;
  }

  // The last two count the channels of one group, in and out.
  std::vector<Axis> axes(const Case& c) const override {
    const std::int64_t groups = c.count("groups");
    std::vector<Axis> axes = WindowOperator::axes(c);
    const std::int64_t large_outputs = ceil_div(17, groups);
    axes[1].large = ceil_div(axes[1].large * 17, groups * large_outputs);
    axes.back().value = ceil_div(axes.back().value, groups);
    axes.back().small = 3;
    axes.back().large = 1;
    axes.push_back({.value = ceil_div(c.count("out_channels"), groups),
                    .sweep = layout_of(c) == Layout::nhwc ? 33 : 17,
                    .small = 2,
                    .vector_and_tail = 21,
                    .large = large_outputs});
    return axes;
  }

  void resize(Case& c, const Shape& extents) const override {
    const std::int64_t groups = c.count("groups");
    WindowOperator::resize(c, {extents[0], extents[1], extents[2], extents[3] * groups});
    c.fields["out_channels"] = extents.back() * groups;
  }

 private:
  static Image filters(const Case& c) {
    const Shape& size = c.extents("kernel_size");
    const std::int64_t groups = c.count("groups");
    const std::int64_t channels = Image::of(c).c;
    const std::int64_t outputs = c.count("out_channels");
    if (channels % groups != 0 || outputs % groups != 0) {
      throw CaseError(
          "groups", fmt::format("{} groups must divide both the {} input channels and the {} output channels",
                                groups, channels, outputs));
    }
    return {outputs, size[0], size[1], channels / groups, layout_of(c)};
  }

  Shapes shapes(const Case& c) const override {
    const Image weights = filters(c);
    return {Image::of(c).spec(c.dtype), weights.spec(c.dtype), output_image(c, weights.n).spec(c.dtype),
            weights.n};
  }

  ProductLayout product_layout(const Case& c) const override {
    const Image weights = filters(c);
    ProductLayout layout = sliding_layout(c, weights, weights.n);
    layout.depth = weights.c;
    layout.input_step = Image::of(c).channel_step();
    layout.weight_step = weights.channel_step();
    layout.channel_weights = weights.index(1, 0, 0, 0);
    layout.group_inputs = weights.c * layout.input_step;
    layout.group_channels = weights.n / c.count("groups");
    return layout;
  }
};

}  // namespace

const Operator& conv_operator() {
  static const Conv instance;
  return instance;
}

}  // namespace fuselab
