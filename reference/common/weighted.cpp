#include "reference/common/weighted.h"

#include <fmt/format.h>

#include "reference/common/output.h"
#include "reference/common/scales.h"

namespace fuselab {
namespace {

constexpr double kFewProducts = 1 << 16;
constexpr int kRedrawsForScale = 16;

enum Slot : std::uint8_t { src, weights, bias, residual, slopes };

std::vector<TensorName> weighted_tensors(const std::vector<Field>& fields) {
  std::vector<TensorName> names{{"src"},
                                {"weights", Role::coefficients},
                                {"bias", Role::coefficients},
                                {"multipliers", Role::derived},
                                {"shifts", Role::derived},
                                {"scales", Role::derived},
                                {"dst", Role::output}};
  if (std::ranges::count(fields, "has_residual", &Field::name) > 0)
    names.insert(names.begin() + residual,
                 {{"residual", Role::input, true}, {"slopes", Role::coefficients, true}});
  return names;
}

// The square root of a sum's length, rounded up to a power of two so that few scales come up.
double growth(std::int64_t terms) { return std::exp2(std::ceil(std::log2(static_cast<double>(terms)) / 2)); }

// Small integer weights are scaled so that long sums still land around the activation's clamp.
double weight_grid(std::int64_t terms) { return terms <= 16 ? 1 : std::max(0x1p-10, 0.5 / growth(terms)); }

// The factor that spreads this kind's accumulators over the output's range.
double wanted_factor(InputKind kind, std::int64_t terms) {
  switch (kind) {
    case InputKind::small_integers:
      return 1.5;
    case InputKind::saturating:
      return 1;
    case InputKind::edges:
      return 0x1p-6 / growth(terms);
    case InputKind::one_sign:
      return 0.0039 / (growth(terms) * growth(terms));
    case InputKind::tiny_scales:
      return 0.71 * 0x1p-31 / growth(terms);
    case InputKind::huge_scales:
      return 37.3;
    case InputKind::wide:
      return 0.0053 / growth(terms);
    default:
      return 0.0113 / growth(terms);
  }
}

// The factor of one channel among several. The first has the most extreme, so that `requires` can rule it out
// by `weights.scale`.
double channel_factor(InputKind kind, std::int64_t terms, bool is_first, Random& random) {
  if (kind != InputKind::tiny_scales && kind != InputKind::huge_scales)
    return wanted_factor(kind, terms) * random.magnitude(0.25, 1.9);
  if (kind == InputKind::huge_scales) return is_first ? 1000 : random.magnitude(2, 1000);
  if (is_first) return 0.71 * 0x1p-66;
  // Pruned channels lie among ordinary ones.
  return random.one_in(3) ? wanted_factor(InputKind::ordinary, terms)
                          : random.magnitude(random.one_in(2) ? 0x1p-66 : 0x1p-36, 0x1p-26);
}

std::int32_t weight_zero_point(const Case& c, InputKind kind, std::int64_t terms) {
  if (c.per_channel) return 0;
  // Far from the middle, the products of a long sum could leave 32 bits, or all saturate the output.
  const double position = kind == InputKind::one_sign && terms < 16384                  ? 0
                          : kind == InputKind::own_zero_points && terms <= 32           ? 255
                          : kind == InputKind::edges || kind == InputKind::shared_scale ? 128
                                                                                        : 133;
  return static_cast<std::int32_t>(position + traits(c.dtype_of("weights")).lowest);
}

Tensor draw_quantized_bias(const Case& c, const TensorSpec& spec, Draw& draw) {
  Tensor result(DType::s32, spec.size());
  for (std::int64_t channel = 0; channel < result.size(); ++channel) {
    const double factor = requantization_factor(c, channel);
    double steps = draw.random().uniform(-24, 24);
    // Past 16 bits after scaling, and clear of 32 bits before.
    if (draw.kind() == InputKind::saturating || (draw.kind() == InputKind::wide && draw.random().one_in(4))) {
      const double beside_16_bits = 32767 + static_cast<double>(draw.random().whole(-200, 200));
      steps = draw.random().with_any_sign(draw.random().one_in(3) ? beside_16_bits
                                                                  : draw.random().magnitude(16, 0x1p21));
    }
    result.set(channel, std::clamp(steps / factor, -0x1p29, 0x1p29));
  }
  return result;
}

}  // namespace

float requantization_factor(const Case& c, std::int64_t channel) {
  return requantization_factor(c.quantization.at("src").scale(), c.quantization.at("weights").scale(channel),
                               c.quantization.at("dst").scale());
}

WeightedOperator::WeightedOperator(std::string name, std::string summary, const std::vector<Field>& fields,
                                   std::vector<std::string> symbols)
    : Operator({.name = std::move(name),
                .summary = std::move(summary),
                .tensors = weighted_tensors(fields),
                .dtypes = {DType::f32, DType::f16, DType::bf16, DType::qasymm8, DType::qasymm8_signed},
                .fields = fields,
                .symbols = std::move(symbols),
                .has_quantized_weights = true}) {}

void WeightedOperator::validate(Case& c) const {
  const std::int64_t channels = shapes(c).channels;
  if (!is_quantized(c.dtype)) return;
  require_clamping_activation(c, "an 8-bit " + info().name);
  for (const char* field : {"has_residual", "has_slopes"}) {
    if (takes_residual() && c.flag(field))
      throw CaseError(field,
                      fmt::format("{} is defined for floats, not for {}", field, traits(c.dtype).name));
  }
  if (c.dtype_of("bias", DType::s32) != DType::s32)
    throw CaseError("dtypes.bias", "in 8 bits the bias is s32");
  const auto stated = c.quantization.find("weights");
  c.per_channel |= stated != c.quantization.end() && stated->second.scales.size() > 1;
  if (c.per_channel && c.dtype_of("weights", DType::qasymm8_signed) != DType::qasymm8_signed)
    throw CaseError("dtypes.weights", "per-channel weights are qasymm8_signed");
  if (stated == c.quantization.end()) return;
  const Quantization& quantization = stated->second;
  const auto count = std::ssize(quantization.scales);
  if (c.per_channel && count != channels) {
    throw CaseError("quantization.weights",
                    fmt::format("per-channel weights need {} scales, one for each output channel, not {}",
                                channels, count));
  }
  if (c.per_channel && quantization.zero_point != 0) {
    throw CaseError("quantization.weights", "per-channel weights are symmetric: their zero point is 0");
  }
}

std::vector<TensorSpec> WeightedOperator::usual_tensors(const Case& c) const {
  Shapes all = shapes(c);
  const bool quantized = is_quantized(c.dtype);
  if (quantized && c.per_channel) all.weights.dtype = DType::qasymm8_signed;
  std::vector<TensorSpec> specs{
      all.src,
      all.weights,
      vector_spec(all.channels, quantized ? DType::s32 : c.dtype, c.flag("has_bias")),
      vector_spec(all.channels, DType::s32, quantized),
      vector_spec(all.channels, DType::s32, quantized),
      vector_spec(all.channels, DType::f32, quantized),
      all.dst};
  if (takes_residual()) {
    specs.insert(specs.begin() + residual, {c.flag("has_residual") ? all.dst : TensorSpec{{}, c.dtype},
                                            vector_spec(all.channels, c.dtype, c.flag("has_slopes"))});
  }
  return specs;
}

void WeightedOperator::choose_quantization(Case& c, InputKind kind) const {
  // A clamp at zero puts the whole range on one side.
  const bool one_sided = kind == InputKind::ordinary && c.activation.clamp().low >= 0;
  const double factor = wanted_factor(kind, terms(c)) * (one_sided ? 2 : 1);
  // It is the weights' scale that becomes tiny or huge.
  const double input_scale =
      choose_input_scale(c, "src", is_rare(kind) ? InputKind::ordinary : kind, 0).scale();
  const double reach = 1.5 * std::max({4.0F, std::abs(c.activation.a), std::abs(c.activation.b)});
  Range results = Range{-reach, reach}.within(c.activation.clamp());
  if (const auto stated = c.quantization.find("weights"); stated != c.quantization.end()) {
    const double stated_reach = 128 * input_scale * std::ranges::max(stated->second.scales) / factor;
    results = Range{-stated_reach, stated_reach}.within(c.activation.clamp());
    const bool shares_scale = kind == InputKind::shared_scale || kind == InputKind::own_zero_points;
    choose_output_scale(c, "dst", shares_scale ? InputKind::ordinary : kind, results);
    return;
  }
  const double scale = factor * choose_output_scale(c, "dst", kind, results).scale() / input_scale;
  Quantization chosen{{static_cast<float>(scale)}, weight_zero_point(c, kind, terms(c))};
  if (c.per_channel) {
    Random random(static_cast<std::uint64_t>(kind));
    chosen.scales.resize(shapes(c).channels);
    const double per_factor = scale / wanted_factor(kind, terms(c));
    for (float& own : chosen.scales)
      own = static_cast<float>(per_factor *
                               channel_factor(kind, terms(c), &own == chosen.scales.data(), random));
  }
  c.quantization.emplace("weights", std::move(chosen));
}

void WeightedOperator::derive(const Case& c, Inputs& inputs) const {
  const std::vector<TensorSpec> specs = tensors(c);
  const int multipliers = tensor_index("multipliers");
  const int shifts = tensor_index("shifts");
  const int scales = tensor_index("scales");
  for (const int slot : {multipliers, shifts, scales})
    inputs[slot] = Tensor(specs[slot].dtype, specs[slot].size());
  for (std::int64_t channel = 0; channel < inputs[scales].size(); ++channel) {
    const FixedPoint fixed(requantization_factor(c, channel));
    inputs[multipliers].set(channel, fixed.multiplier);
    inputs[shifts].set(channel, fixed.shift);
    inputs[scales].set(channel, c.quantization.at("weights").scale(channel));
  }
}

Inputs WeightedOperator::draw(const Case& c, Draw& draw) const {
  const std::vector<TensorSpec> specs = tensors(c);
  Inputs inputs(input_count());
  if (is_quantized(c.dtype)) {
    inputs[src] = draw.tensor(src, specs[src], quantized_as(c, "src"));
    inputs[weights] = draw.tensor(weights, specs[weights], quantized_as(c, "weights"));
    inputs[bias] = draw_quantized_bias(c, specs[bias], draw);
    derive(c, inputs);
    return inputs;
  }
  // Relaxed accuracy is a share of the outputs' scale, so a few outputs that all vanish would allow nothing.
  const bool needs_scale = draw.precision().relaxed && multiply_adds(c) <= kFewProducts;
  inputs = draw_floats(c, draw);
  for (int redraw = 0; needs_scale && redraw < kRedrawsForScale && sums_vanish(c, inputs); ++redraw)
    inputs = draw_floats(c, draw);
  return inputs;
}

// Whether every sum is small beside the products of values that a transform may mix.
bool WeightedOperator::sums_vanish(const Case& c, const Inputs& inputs) const {
  const auto largest = [](const auto& values) {
    double most = 0;
    for (std::int64_t index = 0; index < std::ssize(values); ++index)
      most = std::max(most, std::abs(values[index]));
    return most;
  };
  Case plain = c;
  plain.activation = {};
  const std::vector<Expected> sums = compute(plain, inputs, Arithmetic({}), {});
  return 16 * largest(sums.front().value) < largest(inputs[src]) * largest(inputs[weights]);
}

Inputs WeightedOperator::draw_floats(const Case& c, Draw& draw) const {
  const std::vector<TensorSpec> specs = tensors(c);
  Inputs inputs(input_count());
  const auto count = static_cast<double>(terms(c));
  // The magnitudes of all terms together fit the type; either factor may be the large one.
  const bool has_more = takes_residual() && (specs[residual].present() || specs[slopes].present());
  const double product =
      std::min(draw.magnitudes(specs.back().dtype).high / (has_more ? 8 : 2) / count, 0x1p32);
  const double most_input = std::clamp(draw.random().magnitude(1, 0x1p17), product * 0x1p-16, 0x1p16);
  Values input{.spread = 2, .sign = draw.result_sign()};
  Values weight{
      .spread = 2 * draw.spread() / growth(terms(c)) / 3, .sign = input.sign, .grid = weight_grid(terms(c))};
  if (draw.kind() == InputKind::one_sign || input.sign != Sign::any) weight.spread = 3 / count;
  // Where the activation does not level off, a long sum may be large, and its terms stay normal in half.
  if (const double far = c.activation(1024); draw.kind() == InputKind::one_sign && count > 1024 &&
                                             far != c.activation(512) && std::abs(far) < 0x1p14)
    weight.spread *= 256;
  // Transforms mix neighbouring values, so there a zero or a subnormal has the error of the others.
  if (!draw.precision().relaxed) {
    input.terms = terms(c);
  } else if (draw.kind() == InputKind::subnormal) {
    input.least = weight.least = traits(DType::f16).least_normal;
  }
  if (draw.kind() == InputKind::wide) {
    input.most = most_input;
    weight.most = product / most_input;
    // Transforms mix neighbouring values, so the small ones among large ones are lost.
    if (draw.precision().relaxed) {
      input.least = (input.most /= 256) / 4;
      weight.least = weight.most / 4;
    }
  } else if (draw.kind() == InputKind::edges) {
    input.most = weight.most = std::sqrt(product);
    if (draw.precision().relaxed) input.least = weight.least = 0.25;
  }
  inputs[src] = draw.tensor(src, specs[src], input);
  inputs[weights] = draw.tensor(weights, specs[weights], weight);
  inputs[bias] = draw.tensor(bias, specs[bias], {.spread = 1, .most = 0x1p14, .sign = input.sign});
  if (has_more) {
    inputs[residual] =
        draw.tensor(residual, specs[residual], {.spread = 2, .most = 0x1p12, .sign = input.sign});
    // Past 1, PReLU is no longer the larger of x and x * slope.
    inputs[slopes] = draw.tensor(slopes, specs[slopes], {.spread = 2, .most = 2, .grid = 0.25});
  }
  return inputs;
}

Expected WeightedOperator::compute_floats(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                          Output& output) const {
  const double grid = weight_grid(terms(c));
  const Sum no_terms = arithmetic.sum(inputs[src].dtype, inputs[weights].dtype);
  const auto element = [&](Slot slot, std::int64_t index) {
    return arithmetic.input(inputs[slot][index], inputs[slot].dtype);
  };
  const bool has_residual = takes_residual() && c.flag("has_residual");
  const bool has_slopes = takes_residual() && c.flag("has_slopes");
  const auto start = [&](std::int64_t index, std::int64_t channel) {
    Sum sum = no_terms;
    if (!inputs[bias].empty()) sum.add(element(bias, channel));
    if (has_residual) sum.add(element(residual, index));
    return sum;
  };
  const auto finish = [&](std::int64_t index, std::int64_t channel, const Sum& sum) {
    const Bounded total = arithmetic.total(sum, grid);
    output.set(index, has_slopes ? bounded_prelu(total, element(slopes, channel), arithmetic) : total);
  };
  sum_products(product_layout(c), {inputs[src]}, {inputs[weights]}, output.indices(), {start, finish});
  return output.activate(c.activation).finish(c, "dst");
}

Expected WeightedOperator::compute_quantized(const Case& c, const Inputs& inputs,
                                             const Arithmetic& arithmetic, Output& output) const {
  const Quantization& of_inputs = c.quantization.at("src");
  const Quantization& of_weights = c.quantization.at("weights");
  const Quantization& of_output = c.quantization.at("dst");
  const Range clamp = quantized_clamp(c.activation, of_output, c.dtype_of("dst"));
  const ProductLayout layout = product_layout(c);
  std::vector<FixedPoint> factors;
  factors.reserve(layout.channels);
  for (std::int64_t channel = 0; channel < layout.channels; ++channel)
    factors.emplace_back(
        requantization_factor(of_inputs.scale(), of_weights.scale(channel), of_output.scale()));

  std::vector<std::int16_t> fixed_point(output.indices().size());
  // A double holds these sums of integers exactly.
  const auto finish = [&](std::int64_t index, std::int64_t channel, const Sum& sum) {
    const double offset = inputs[bias].at_or(channel, 0);
    const double products = sum.without_rounding().value;
    const auto accumulator = static_cast<std::int64_t>(products + offset);
    const FixedPoint& fixed = factors[channel];
    if (fixed.overflows(accumulator) || fixed.shift < -31) return output.set(index, kOutsideDomain);
    const auto stored =
        static_cast<double>(fixed.apply(static_cast<std::int32_t>(accumulator)) + of_output.zero_point);
    fixed_point[index - output.indices().begin] =
        static_cast<std::int16_t>(std::clamp(stored, clamp.low, clamp.high));
    // A float kernel rounds the scale, converts both parts of the sum, and multiplies.
    const double scale = static_cast<double>(of_inputs.scale()) * of_weights.scale(channel);
    const double magnitude = (std::abs(products) + std::abs(offset)) * scale;
    // The first rounding may have made a tie, and then either neighbour is right.
    const double to_tie = fixed.ends_in_tie(static_cast<std::int32_t>(accumulator))
                              ? std::ldexp(of_output.scale(), -1 - fixed.shift)
                              : 0;
    output.set(index, {static_cast<double>(accumulator) * scale, 3 * arithmetic.unit() * magnitude + to_tie});
  };
  sum_products(layout, {inputs[src], static_cast<double>(of_inputs.zero_point)},
               {inputs[weights], static_cast<double>(of_weights.zero_point)}, output.indices(),
               {[](std::int64_t /*index*/, std::int64_t /*channel*/) { return Sum(); }, finish});
  Expected expected = output.activate(c.activation).finish(c, "dst");
  expected.fixed_point = std::move(fixed_point);
  return expected;
}

std::vector<Expected> WeightedOperator::compute(const Case& c, const Inputs& inputs,
                                                const Arithmetic& arithmetic, Piece piece) const {
  Output output(tensors(c).back(), arithmetic, piece);
  return one_output(is_quantized(c.dtype) ? compute_quantized(c, inputs, arithmetic, output)
                                          : compute_floats(c, inputs, arithmetic, output));
}

}  // namespace fuselab
