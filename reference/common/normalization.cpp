#include "reference/common/normalization.h"

#include "reference/common/geometry.h"
#include "reference/common/output.h"

namespace fuselab {

std::vector<Field> normalization_fields() {
  return {layout_field(),
          {"epsilon", FieldKind::real, 0.001, {1e-5, 0.25}},
          flag_field("has_gamma"),
          flag_field("has_beta")};
}

void append_statistics_specs(std::vector<TensorSpec>& specs, const Case& c, std::int64_t channels) {
  for (const bool present : {true, true, c.flag("has_gamma"), c.flag("has_beta")}) {
    specs.push_back(vector_spec(channels, c.dtype, present));
  }
}

double largest_normalized_input(const Draw& draw) { return draw.precision().half_arithmetic ? 24 : 0x1p16; }

void append_statistics(Inputs& inputs, const Case& c, Draw& draw, double most) {
  const std::vector<TensorSpec> specs = c.op->tensors(c);
  const auto next = [&](const Values& values) {
    inputs.push_back(draw.tensor(inputs.size(), specs[inputs.size()], values));
  };
  const bool half = draw.precision().half_arithmetic;
  const Sign sign = draw.result_sign();
  next({.spread = 2, .most = most, .sign = sign == Sign::any ? sign : Sign::negative});
  // Without a usable epsilon, a variance of 0 is outside the domain.
  const bool zero_is_outside = c.get<double>("epsilon") < Arithmetic(draw.precision()).least_normal();
  const Values variance{.spread = 4,
                        .least = 0x1p-40,
                        .most = half ? 0x1p14 : 0x1p16,
                        .sign = Sign::positive,
                        .sign_is_domain = true,
                        .nonzero = zero_is_outside};
  next(variance);
  if (draw.kind() == InputKind::edges && !zero_is_outside)
    draw.put(inputs.size() - 1, inputs.back(), 0, 0, variance);
  next({.spread = 2, .least = 0x1p-40, .most = half ? 4 : 0x1p16, .sign = sign});
  next({.spread = 2, .most = half ? 0x1p12 : 0x1p16, .sign = sign});
}

ChannelNormalization::ChannelNormalization(const Case& c, const Inputs& inputs, std::int64_t channel,
                                           const Arithmetic& arithmetic)
    : arithmetic_(arithmetic) {
  const auto read = [&](std::string_view name, double absent) {
    return RealReader(c, name, inputs[c.op->tensor_index(name)], arithmetic).at_or(channel, absent);
  };
  mean_ = read("mean", 0);
  gamma_ = read("gamma", 1);
  beta_ = read("beta", 0);
  const Bounded epsilon = arithmetic.constant(nearest(c.get<double>("epsilon"), DType::f32));
  inverse_deviation_ = arithmetic.inverse_sqrt(arithmetic.add(read("variance", 0), epsilon));
  scale_ = arithmetic.multiply(gamma_, inverse_deviation_);
  shift_ = arithmetic.subtract(beta_, scale(mean_));
}

Bounded ChannelNormalization::scale(Bounded x) const {
  const Bounded gamma_first = arithmetic_.multiply(arithmetic_.multiply(x, gamma_), inverse_deviation_);
  const Bounded gamma_last = arithmetic_.multiply(arithmetic_.multiply(x, inverse_deviation_), gamma_);
  return either(arithmetic_.multiply(x, scale_), either(gamma_first, gamma_last));
}

Bounded ChannelNormalization::normalize(Bounded x) const {
  return either(arithmetic_.add(scale(arithmetic_.subtract(x, mean_)), beta_),
                arithmetic_.add(arithmetic_.multiply(x, scale_), shift_));
}

}  // namespace fuselab
