#include "reference/common/geometry.h"
#include "reference/common/normalization.h"
#include "reference/common/output.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

class BatchNorm final : public Operator {
 public:
  BatchNorm()
      : Operator({.name = "batch_norm",
                  .summary = "dst = f(gamma * (src - mean) / sqrt(variance + epsilon) + beta), by channel",
                  .tensors = {{"src"},
                              {"mean", Role::coefficients},
                              {"variance", Role::coefficients},
                              {"gamma", Role::coefficients},
                              {"beta", Role::coefficients},
                              {"dst", Role::output}},
                  .dtypes = {DType::f32, DType::f16, DType::bf16},
                  .fields = normalization_fields(),
                  .can_be_in_place = true}) {}

  std::vector<TensorSpec> usual_tensors(const Case& c) const override {
    const Image image = Image::of(c);
    std::vector<TensorSpec> specs{image.spec(c.dtype)};
    append_statistics_specs(specs, c, image.c);
    specs.push_back(image.spec(c.dtype));
    return specs;
  }

  Inputs draw(const Case& c, Draw& draw) const override {
    const double most = largest_normalized_input(draw);
    Inputs inputs;
    inputs.push_back(
        draw.tensor(0, tensors(c)[0], {.spread = draw.spread(), .most = most, .sign = draw.result_sign()}));
    append_statistics(inputs, c, draw, most);
    return inputs;
  }

  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece piece) const override {
    const Image image = Image::of(c);
    std::vector<ChannelNormalization> channels;
    channels.reserve(image.c);
    for (std::int64_t channel = 0; channel < image.c; ++channel)
      channels.emplace_back(c, inputs, channel, arithmetic);
    const RealReader src(c, "src", inputs[0], arithmetic);
    Output output(tensors(c).back(), arithmetic, piece);
    output.fill([&](std::int64_t index) { return channels[image.channel_of(index)].normalize(src[index]); });
    return one_output(output.activate(c.activation).finish(c, "dst"));
  }

  std::vector<Axis> axes(const Case& c) const override { return Image::of(c).axes(); }
  void resize(Case& c, const Shape& extents) const override { resize_image(c, extents); }

 private:
  void validate(Case& c) const override { Image::of(c); }
};

}  // namespace

const Operator& batch_norm_operator() {
  static const BatchNorm instance;
  return instance;
}

}  // namespace fuselab
