#include "reference/common/draw.h"

#include "reference/common/operator.h"

namespace fuselab {
namespace {

constexpr std::int64_t kSmallInteger = 4;
constexpr int kMostRedraws = 32;
constexpr double kSparseTerms = 24;
constexpr std::array<double, 3> kOrdinaryScales{0.125, 1, 1};

double with_sign(double value, Sign sign) {
  return sign == Sign::any ? value : std::abs(value) * static_cast<double>(sign);
}

}  // namespace

std::string_view name_of(InputKind kind) {
  constexpr std::array<std::string_view, 17> kNames{"ordinary values",
                                                    "wide magnitudes",
                                                    "values at and beside 0, A and B",
                                                    "small integers",
                                                    "values of one sign",
                                                    "one shared scale",
                                                    "saturating values",
                                                    "one scale and several zero points",
                                                    "tiny scales",
                                                    "huge scales",
                                                    "subnormal values",
                                                    "sparse values",
                                                    "rows with a large mean and a small spread",
                                                    "constant rows",
                                                    "rows far below zero",
                                                    "one dominant element in each row",
                                                    "rows of different magnitudes"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Draw::Draw(InputKind kind, std::uint64_t seed, const Activation& activation, const Precision& precision,
           std::vector<Range> ranges)
    : kind_(kind),
      random_(seed),
      activation_(activation),
      precision_(precision),
      ranges_(std::move(ranges)) {}

void Draw::thin_out(std::size_t input, std::int64_t terms) {
  // Half holds whole numbers up to 2048, and has 11 bits for the roundings of other terms.
  constexpr double kExactTerms = 1800;
  constexpr double kRoundedTerms = 48;
  if (terms <= kLongSum || (kind_ != InputKind::ordinary && kind_ != InputKind::small_integers)) return;
  thinned_ = input;
  density_ = (kind_ == InputKind::ordinary ? kRoundedTerms : kExactTerms) / static_cast<double>(terms);
}

double Draw::spread() const {
  const double clamp =
      activation_.only_clamps() ? std::max(std::abs(activation_.a), std::abs(activation_.b)) : 0;
  return std::clamp(1.5 * clamp, 8.0, 0x1p14);
}

Range Draw::magnitudes(DType type) const {
  const DTypeTraits& info =
      traits((precision_.half_arithmetic || precision_.half_sums) && is_float(type) ? DType::f16 : type);
  // In bf16, the largest half would round up and out of its range.
  return {info.least_normal, type == DType::bf16
                                 ? info.highest - std::fmod(info.highest, spacing(info.highest, type))
                                 : info.highest};
}

double Draw::edge_or(double usual) {
  if (edges_.empty() || random_.one_in(2)) return usual;
  const double edge = random_.pick(edges_);
  return edge * random_.sign();
}

// Nothing for a tensor that keeps ordinary values, which carry the others' into a product.
std::optional<Range> Draw::subnormal_magnitudes(const Values& values, DType type) {
  if (kind_ != InputKind::subnormal || values.nonzero || (ranges_.size() > 1 && random_.one_in(3)))
    return std::nullopt;
  // Arithmetic on the very smallest would round them by more than a flush does.
  const DType working = precision_.half_arithmetic || precision_.half_sums ? DType::f16 : DType::f32;
  const double least = std::max({values.least, spacing(0, type), 32 * spacing(0, working)});
  const double most = traits(type).least_normal - spacing(0, type);
  if (least >= most) return std::nullopt;
  return Range{least, random_.one_in(2) ? most : std::max(least, most / 16)};
}

double Draw::edge_value(DType type) {
  const std::array<double, 10> marks{0, 0, activation_.a, activation_.a, activation_.b, -activation_.a, 1, -1,
                                     3, -3};
  const double mark = nearest(saturate(edge_or(random_.pick(marks)), type), type);
  if (random_.one_in(3)) return mark == 0 ? 0.0 * random_.sign() : mark;
  const double step = mark == 0 ? magnitudes(type).low : spacing(mark, type);
  const double steps =
      random_.one_in(2) ? static_cast<double>(random_.whole(1, 2)) : random_.magnitude(1, 0x1p20);
  return mark + random_.sign() * std::min(steps * step, 0.5 + step);
}

double Draw::real_value(const Values& values, DType type) {
  switch (kind_) {
    case InputKind::wide:
    case InputKind::saturating: {
      const double most = std::min(values.most, magnitudes(type).high);
      if (random_.one_in(64)) return random_.sign() * most;
      // Most draws go where activations bend and overflow; the rest reach down to the tiniest.
      const double depth = random_.one_in(16) ? 0x1p-142 : random_.one_in(4) ? 0x1p-44 : 0x1p-22;
      const double least = std::max({most * depth, magnitudes(type).low, values.least});
      return random_.with_any_sign(random_.magnitude(std::min(least, most), most));
    }
    case InputKind::edges:
      return edge_value(type);
    case InputKind::small_integers: {
      if (thinned_) return random_.sign() * values.grid;
      const std::int64_t reach = kSmallInteger << (random_.one_in(4) ? 1 : 0);
      return static_cast<double>(random_.whole(-reach, reach)) * values.grid;
    }
    case InputKind::one_sign:
      return random_.uniform(0.5, 1) * values.spread;
    default: {
      const double scale = random_.pick(kOrdinaryScales);
      return random_.uniform(-1, 1) * values.spread * scale;
    }
  }
}

double Draw::integer_value(const Values& values, DType type) {
  const DTypeTraits& info = traits(type);
  const double zero = values.quantization.zero_point;
  const auto near = [&](double centre, std::int64_t reach) {
    return centre + static_cast<double>(random_.whole(-reach, reach));
  };
  const auto anywhere = [&] { return std::floor(random_.uniform(info.lowest, info.highest + 1)); };
  const auto an_end = [&] { return random_.one_in(2) ? info.lowest : info.highest; };
  const auto any_magnitude = [&] {
    return zero + random_.with_any_sign(std::floor(random_.magnitude(1, info.highest)));
  };
  switch (kind_) {
    case InputKind::wide:
    case InputKind::saturating:
      return random_.one_in(4) ? an_end() : random_.one_in(2) ? anywhere() : any_magnitude();
    case InputKind::edges: {
      if (random_.one_in(4)) return near(an_end(), 2);
      const std::array<double, 4> marks{0, 0, activation_.a, activation_.b};
      return near(values.quantization.quantize(edge_or(random_.pick(marks)), type), 2);
    }
    case InputKind::small_integers:
      return near(zero, kSmallInteger);
    case InputKind::huge_scales:
      return random_.one_in(8) ? anywhere() : near(zero, 1);
    case InputKind::one_sign:
      return info.highest - std::floor(random_.uniform(0, (info.highest - info.lowest) / 4));
    default:
      if (is_quantized(type) || random_.one_in(4)) return anywhere();
      return near(0.0, static_cast<std::int64_t>(1.5 * std::sqrt(info.highest)));
  }
}

// The part of the range that suits the tensor, in the units that it stores.
Range Draw::range_for(std::size_t input, const Values& values, DType type) const {
  const Quantization& quantization = values.quantization;
  const Range stated = range(input);
  if (is_quantized(type))
    return {quantization.quantize(stated.low, type), quantization.quantize(stated.high, type)};
  if (!is_float(type)) return stated.within({traits(type).lowest, traits(type).highest});
  Range range = stated.within({-magnitudes(type).high, magnitudes(type).high});
  if (values.sign != Sign::any) {
    const bool is_positive = values.sign == Sign::positive;
    const double reach = is_positive ? range.high : -range.low;
    // A tensor that is tiny beside the others would go unchecked, which no mere wish is worth.
    const double needed = values.sign_is_domain ? 0 : std::min(range.high - range.low, values.spread) / 16;
    if (reach >= needed) range = range.within(is_positive ? Range{.low = 0} : Range{.high = 0});
  }
  const Range limited = range.within({-values.most, values.most});
  return limited.high - limited.low >= std::min(range.high - range.low, values.most) / 16 ? limited : range;
}

double Draw::drawn_from(Range range, DType type, bool whole) {
  const Range wholes{std::ceil(range.low), std::floor(range.high)};
  double value = 0;
  if (whole && wholes.low <= wholes.high) {
    // The whole numbers of the range that lie nearest to zero.
    const double start = std::clamp(0.0, wholes.low, wholes.high);
    const Range small = wholes.within({start - 2 * kSmallInteger, start + 2 * kSmallInteger});
    value = nearest(std::floor(random_.uniform(small.low, small.high + 1)), type);
  } else {
    left_grid_ = true;
    const double end = random_.one_in(2) ? range.low : range.high;
    value = nearest(
        kind_ != InputKind::ordinary && random_.one_in(4) ? end : random_.uniform(range.low, range.high),
        type);
  }
  // Rounding to the type may have stepped just outside.
  if (value < range.low) return nearest(value + spacing(value, type), type);
  return value > range.high ? nearest(value - spacing(value, type), type) : value;
}

// For a value that lies outside the range.
double Draw::replacement(std::size_t input, const Values& values, DType type) {
  const Range range = range_for(input, values, type);
  missed_domain_ |= values.sign_is_domain && values.sign == Sign::positive && range.high < 0;
  const double reach = std::max(-range.low, range.high);
  const double least = std::max(reach >= 2 * values.least ? values.least : 0, magnitudes(type).low);
  double value = 0;
  for (int attempt = 0; attempt < kMostRedraws; ++attempt) {
    // Zero may be the range's only whole number.
    value = drawn_from(range, type, kind_ == InputKind::small_integers && (!values.nonzero || reach >= 1));
    if (!values.nonzero || (value != 0 && std::abs(value) >= least)) break;
  }
  return value;
}

void Draw::put(std::size_t input, Tensor& tensor, std::int64_t index, double value, const Values& values) {
  value = nearest(value, tensor.dtype);
  tensor.set(index, range(input).holds(value) ? value : replacement(input, values, tensor.dtype));
}

bool Draw::is_thinned_out(std::size_t input, const Values& values, DType type) {
  return thinned_ == input && !values.nonzero && range(input).holds(0) && !is_quantized(type) &&
         random_.uniform(0, 1) >= density_;
}

void Draw::draw_integers(std::size_t input, const Values& values, Tensor& tensor, Interval indices) {
  const DType type = tensor.dtype;
  const Range range = range_for(input, values, type);
  for (std::int64_t index = indices.begin; index < indices.end; ++index) {
    double value = is_thinned_out(input, values, type) ? 0 : saturate(integer_value(values, type), type);
    if (value == 0 && values.nonzero) value = 1;
    tensor.set(index, range.holds(value) ? value : replacement(input, values, type));
  }
}

void Draw::draw_floats(std::size_t input, const Values& values, const FloatPlan& plan, Tensor& tensor,
                       Interval indices) {
  const DType type = tensor.dtype;
  const double density = plan.is_sparse ? kSparseTerms / static_cast<double>(values.terms) : 1;
  const auto next = [&] {
    if (is_thinned_out(input, values, type) || (plan.is_sparse && random_.uniform(0, 1) >= density))
      return 0.0;
    if (plan.subnormal)
      return random_.with_any_sign(random_.magnitude(plan.subnormal->low, plan.subnormal->high));
    // Larger terms keep a sparse sum from vanishing beside its bias.
    return plan.is_sparse ? real_value(values, type) / std::sqrt(density) : real_value(values, type);
  };
  for (std::int64_t index = indices.begin; index < indices.end; ++index) {
    double value = next();
    // A replacement from the range would be larger, and the sum no longer exact.
    if (thinned_ && !range(input).holds(value) && range(input).holds(-value)) value = -value;
    if (value == 0 && values.nonzero) value = values.grid * random_.sign();
    const double magnitude = std::abs(value);
    const double limited =
        magnitude == 0 ? 0 : std::min(std::max(magnitude, plan.magnitudes.low), plan.magnitudes.high);
    left_grid_ |= limited != magnitude;
    put(input, tensor, index, with_sign(std::copysign(limited, value), values.sign), values);
  }
}

Tensor Draw::tensor(std::size_t input, const TensorSpec& spec, const Values& values) {
  const DType type = spec.dtype;
  Tensor result(type, spec.size());
  FloatPlan plan;
  if (is_float(type)) {
    plan.subnormal = subnormal_magnitudes(values, type);
    const double least = plan.subnormal ? plan.subnormal->low : std::max(values.least, magnitudes(type).low);
    plan.magnitudes = {least, std::max(least, std::min(values.most, magnitudes(type).high))};
    plan.is_sparse = (kind_ == InputKind::sparse || kind_ == InputKind::subnormal) &&
                     values.terms > kLongSum && !values.nonzero && range(input).holds(0);
  }
  const auto fill = [&](Draw& draw, Interval indices) {
    is_float(type) ? draw.draw_floats(input, values, plan, result, indices)
                   : draw.draw_integers(input, values, result, indices);
  };
  if (spec.size() <= kBlockElements) {
    fill(*this, {0, spec.size()});
    return result;
  }
  // Each block has its own seed, so the values do not depend on the number of processors.
  const std::uint64_t seed = random_.bits();
  const Draw before = *this;
  std::mutex mutex;
  for_each_block({0, spec.size()}, [&](Interval block) {
    Draw own = before;
    own.random_ = Random(Random(seed + static_cast<std::uint64_t>(block.begin)).bits());
    fill(own, block);
    const std::scoped_lock lock(mutex);
    left_grid_ |= own.left_grid_;
    missed_domain_ |= own.missed_domain_;
  });
  return result;
}

}  // namespace fuselab
