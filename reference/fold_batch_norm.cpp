#include "reference/common/geometry.h"
#include "reference/common/normalization.h"
#include "reference/common/output.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

std::vector<Field> fold_fields() {
  std::vector<Field> fields = normalization_fields();
  fields.push_back(choice_field("into", {"conv", "depthwise"}));
  fields.push_back(flag_field("has_bias"));
  return fields;
}

bool into_conv(const Case& c) { return c.choice("into") == "conv"; }

// Convolution weights have their output channels as n, and depthwise weights as c.
Image filters(const Case& c) { return Image::of(c.shape, layout_of(c)); }
std::int64_t output_channels(const Case& c) { return into_conv(c) ? filters(c).n : filters(c).c; }

// How many weights in a row belong to one output channel.
std::int64_t channel_run(const Case& c) {
  return into_conv(c) ? element_count(c.shape) / output_channels(c) : filters(c).channel_step();
}

class FoldBatchNorm final : public Operator {
 public:
  FoldBatchNorm()
      : Operator({.name = "fold_batch_norm",
                  .summary = "folds a batch norm into the weights and bias of the convolution before it",
                  .tensors = {{"weights"},
                              {"bias", Role::coefficients},
                              {"mean", Role::coefficients},
                              {"variance", Role::coefficients},
                              {"gamma", Role::coefficients},
                              {"beta", Role::coefficients},
                              {"folded_weights", Role::output},
                              {"folded_bias", Role::output}},
                  .dtypes = {DType::f32, DType::f16, DType::bf16},
                  .fields = fold_fields(),
                  .takes_activation = false,
                  .can_be_in_place = true}) {}

  std::vector<TensorSpec> usual_tensors(const Case& c) const override {
    const TensorSpec weights{c.shape, c.dtype, layout_of(c)};
    const std::int64_t channels = output_channels(c);
    std::vector<TensorSpec> specs{weights, vector_spec(channels, c.dtype, c.flag("has_bias"))};
    append_statistics_specs(specs, c, channels);
    specs.push_back(weights);
    specs.push_back(vector_spec(channels, c.dtype));
    return specs;
  }

  std::int64_t channel_of(const Case& c, std::size_t tensor, std::int64_t index) const override {
    return tensor == input_count() ? index / channel_run(c) % output_channels(c) : index;
  }

  Inputs draw(const Case& c, Draw& draw) const override {
    const std::vector<TensorSpec> specs = tensors(c);
    const double most = largest_normalized_input(draw);
    Inputs inputs;
    for (const std::size_t slot : {0, 1})
      inputs.push_back(draw.tensor(slot, specs[slot], {.spread = 2, .most = most}));
    append_statistics(inputs, c, draw, most);
    return inputs;
  }

  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece piece) const override {
    const std::vector<TensorSpec> specs = tensors(c);
    const RealReader old_weights(c, "weights", inputs[0], arithmetic);
    const RealReader old_bias(c, "bias", inputs[1], arithmetic);
    Output weights(specs[input_count()], arithmetic, piece);
    Output bias(specs.back(), arithmetic, piece);
    const std::int64_t count = specs.back().size();
    std::vector<ChannelNormalization> channels;
    channels.reserve(count);
    for (std::int64_t channel = 0; channel < count; ++channel)
      channels.emplace_back(c, inputs, channel, arithmetic);
    bias.fill([&](std::int64_t channel) { return channels[channel].normalize(old_bias.at_or(channel, 0)); });
    const std::int64_t run = channel_run(c);
    weights.fill([&](std::int64_t index) { return channels[index / run % count].scale(old_weights[index]); });
    std::vector<Expected> outputs = one_output(weights.finish(c, "folded_weights"));
    outputs.push_back(bias.finish(c, "folded_bias"));
    return outputs;
  }

  // Output channels, rows, columns, and input channels, which depthwise weights do without.
  std::vector<Axis> axes(const Case& c) const override {
    const Image image = filters(c);
    const bool conv = into_conv(c);
    return {{.value = output_channels(c),
             .sweep = 33,
             .small = 3,
             .vector_and_tail = 19,
             .large = conv ? 257 : 116513},
            {.value = image.h, .sweep = 5, .small = 1, .vector_and_tail = 3, .large = 3},
            {.value = image.w,
             .sweep = image.layout == Layout::nchw ? 33 : 5,
             .small = 2,
             .vector_and_tail = 5,
             .large = 3},
            {.value = conv ? image.c : 1, .sweep = 33, .small = 3, .vector_and_tail = 7, .large = 457}};
  }

  void resize(Case& c, const Shape& extents) const override {
    resize_image(c, into_conv(c) ? extents : Shape{1, extents[1], extents[2], extents[0]});
  }

 private:
  void validate(Case& c) const override {
    const bool nchw = layout_of(c) == Layout::nchw;
    if (into_conv(c)) {
      if (c.shape.size() == 4) return;
      throw CaseError("shape",
                      std::string("convolution weights are ") + (nchw ? "[K, C, Kh, Kw]" : "[K, Kh, Kw, C]"));
    }
    if (c.shape.size() == 4 && c.shape.front() == 1) c.shape.erase(c.shape.begin());
    if (c.shape.size() != 3) {
      throw CaseError("shape", std::string("depthwise weights are ") +
                                   (nchw ? "[K, Kh, Kw]" : "[Kh, Kw, K]") + ", or n = 1 with c = K");
    }
  }
};

}  // namespace

const Operator& fold_batch_norm_operator() {
  static const FoldBatchNorm instance;
  return instance;
}

}  // namespace fuselab
