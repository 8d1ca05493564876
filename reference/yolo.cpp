#include <fmt/format.h>

#include "reference/common/geometry.h"
#include "reference/common/output.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// An anchor's channels are x, y, width, height, objectness, and one for each class.
std::int64_t anchor_channels(const Case& c) { return c.count("classes") + 5; }

class Yolo final : public Operator {
 public:
  Yolo()
      : Operator({.name = "yolo",
                  .summary = "dst = f(src), but each anchor's box width and height are copied",
                  .tensors = {{"src"}, {"dst", Role::output}},
                  .dtypes = {DType::f32, DType::f16, DType::bf16},
                  .fields = {layout_field(),
                             {"classes",
                              FieldKind::count,
                              std::nullopt,
                              {std::int64_t{1}, std::int64_t{2}, std::int64_t{3}, std::int64_t{11},
                               std::int64_t{20}, std::int64_t{28}, std::int64_t{80}}}},
                  .can_be_in_place = true}) {}

  std::vector<TensorSpec> usual_tensors(const Case& c) const override {
    return {Image::of(c).spec(c.dtype), Image::of(c).spec(c.dtype)};
  }

  Inputs draw(const Case& c, Draw& draw) const override {
    Inputs inputs;
    inputs.push_back(draw.tensor(
        0, tensors(c)[0], {.spread = draw.spread(), .sign = draw.result_sign(), .sign_is_domain = true}));
    return inputs;
  }

  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece piece) const override {
    const Image image = Image::of(c);
    const std::int64_t period = anchor_channels(c);
    const RealReader src(c, "src", inputs[0], arithmetic);
    Output output(tensors(c).back(), arithmetic, piece);
    output.fill([&](std::int64_t index) { return src[index]; });
    const auto is_activated = [&](std::int64_t index) {
      const std::int64_t entry = image.channel_of(index) % period;
      return entry != 2 && entry != 3;
    };
    return one_output(output.activate(c.activation, is_activated).finish(c, "dst"));
  }

  // The last axis counts anchors.
  std::vector<Axis> axes(const Case& c) const override {
    std::vector<Axis> axes = Image::of(c).axes();
    const std::int64_t period = anchor_channels(c);
    axes[1].large = ceil_div(1 << 20, axes[2].large * 3 * period) + 1;
    axes.back() = {
        .value = axes.back().value / period, .sweep = 5, .small = 1, .vector_and_tail = 3, .large = 3};
    return axes;
  }

  void resize(Case& c, const Shape& extents) const override {
    resize_image(c, {extents[0], extents[1], extents[2], extents[3] * anchor_channels(c)});
  }

  // With one anchor, these give every channel count from 6 to 33.
  std::vector<Case> other_forms(const Case& c) const override {
    std::vector<Case> forms;
    for (std::int64_t classes = 1; classes <= 28 && layout_of(c) == Layout::nhwc; ++classes) {
      forms.push_back(c);
      forms.back().fields.at("classes") = classes;
    }
    return forms;
  }

 private:
  void validate(Case& c) const override {
    if (const std::int64_t channels = Image::of(c).c; channels % anchor_channels(c) != 0) {
      throw CaseError("classes", fmt::format("the {} channels must be a multiple of classes + 5 = {}",
                                             channels, anchor_channels(c)));
    }
  }
};

}  // namespace

const Operator& yolo_operator() {
  static const Yolo instance;
  return instance;
}

}  // namespace fuselab
