#include <fmt/format.h>

#include "reference/common/geometry.h"
#include "reference/common/output.h"
#include "reference/common/scales.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

class ActivationLayer final : public Operator {
 public:
  ActivationLayer()
      : Operator({.name = "activation",
                  .summary = "dst = f(src)",
                  .tensors = {{"src"}, {"dst", Role::output}},
                  .dtypes = {DType::f32, DType::f16, DType::bf16, DType::qasymm8, DType::qasymm8_signed},
                  .can_be_in_place = true}) {}

  std::vector<TensorSpec> usual_tensors(const Case& c) const override {
    return {{c.shape, c.dtype}, {c.shape, c.dtype}};
  }

  void choose_quantization(Case& c, InputKind kind) const override {
    const Range span = choose_input_span(c, "src", kind, 0);
    const auto lowest = static_cast<std::int32_t>(traits(c.dtype_of("dst")).lowest);
    // Other libraries fix the output's parameters for these two, and their kernels rely on it.
    if (c.activation.type == ActivationType::logistic) {
      c.quantization.try_emplace("dst", Quantization{{0x1p-8F}, lowest});
    } else if (c.activation.type == ActivationType::tanh && std::abs(c.activation.a) == 1) {
      c.quantization.try_emplace("dst", Quantization{{0x1p-7F}, lowest + 128});
    }
    choose_output_scale(c, "dst", kind, range_of([&](double x, double) { return c.activation(x); }, span));
  }

  Inputs draw(const Case& c, Draw& draw) const override {
    Inputs inputs;
    inputs.push_back(draw.tensor(
        0, tensors(c)[0],
        quantized_as(c, "src",
                     {.spread = draw.spread(), .sign = draw.result_sign(), .sign_is_domain = true})));
    return inputs;
  }

  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece piece) const override {
    const RealReader src(c, "src", inputs[0], arithmetic);
    Output output(tensors(c)[1], arithmetic, piece);
    output.fill([&](std::int64_t index) { return src[index]; });
    return one_output(output.activate(c.activation).finish(c, "dst"));
  }

  std::vector<Axis> axes(const Case& c) const override { return plain_axes(c.shape); }
  void resize(Case& c, const Shape& extents) const override { c.shape = extents; }
  std::vector<Case> other_forms(const Case& c) const override { return other_ranks(c, 1, kMaxRank); }

 private:
  void validate(Case& c) const override {
    using enum ActivationType;
    const ActivationType type = c.activation.type;
    if (!is_quantized(c.dtype) || c.activation.only_clamps()) return;
    for (const ActivationType known : {lrelu, logistic, tanh, hard_sigmoid, hard_swish, gelu, gelu_tanh}) {
      if (type == known) return;
    }
    throw CaseError("activation", fmt::format("{} has no 8-bit form; the relu family, lrelu, logistic, tanh, "
                                              "hard_sigmoid, hard_swish, gelu and gelu_tanh have",
                                              traits(type).name));
  }
};

}  // namespace

const Operator& activation_operator() {
  static const ActivationLayer instance;
  return instance;
}

}  // namespace fuselab
