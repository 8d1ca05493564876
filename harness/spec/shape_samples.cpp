#include "harness/spec/shape_samples.h"

#include <numeric>

namespace fuselab {
namespace {

// Past two steps of any usual stride or tile.
constexpr std::int64_t kNeighbours = 34;
// No extent, size or stride in bytes is larger.
constexpr double kLargestQuantity = 16 * kMostElements;

struct ShapeSample {
  Shape shape;
  double value;
};

// The formula times the constant that makes it right for every sample, if there is one.
std::optional<ShapeFormula> scaled_to(const std::vector<ShapeSample>& samples, const ShapeFormula& formula) {
  const double first = formula.at(samples.front().shape);
  ShapeFormula scaled("*", {formula, first == 0 ? 1 : samples.front().value / first});
  const auto agrees = [&](const ShapeSample& sample) { return scaled.at(sample.shape) == sample.value; };
  return std::ranges::all_of(samples, agrees) ? std::optional(std::move(scaled)) : std::nullopt;
}

// How a quantity follows one extent, but for a constant factor: as the extent itself, in the steps of a
// stride or a tile, or in a cycle as "same" padding does.
std::optional<ShapeFormula> factor_along(const std::vector<ShapeSample>& samples, std::size_t axis) {
  ShapeFormula x = ShapeFormula::extent(axis);
  if (samples.size() > 1 && scaled_to(samples, x)) return x;
  const auto differ = [](const ShapeSample& one, const ShapeSample& next) { return one.value != next.value; };
  const auto first = std::adjacent_find(samples.begin(), samples.end(), differ);
  const auto second = first == samples.end() ? first : std::adjacent_find(first + 1, samples.end(), differ);
  if (second == samples.end()) return std::nullopt;
  const double width = x.at(second[1].shape) - x.at(first[1].shape);
  const double offset = first[1].value / (second[1].value - first[1].value) * width - x.at(first[1].shape);
  const ShapeFormula shifted(offset < 0 ? "-" : "+", {x, std::abs(offset)});
  ShapeFormula steps("floor", {ShapeFormula("/", {shifted, width})});
  if (scaled_to(samples, steps)) return steps;
  for (std::size_t period = 2; 2 * period <= samples.size(); ++period) {
    const ShapeFormula phase("%", {x, static_cast<double>(period)});
    ShapeFormula cycle = samples.front().value;
    for (const ShapeSample& sample : std::span(samples).subspan(1, period - 1))
      cycle = ShapeFormula("?", {ShapeFormula("==", {phase, phase.at(sample.shape)}), sample.value, cycle});
    if (scaled_to(samples, cycle)) return cycle;
  }
  return std::nullopt;
}

}  // namespace

ShapeSamples::ShapeSamples(const Case& c) : own_(c), along_(c.shape.size()) {
  for (std::size_t axis = 0; axis < c.shape.size(); ++axis) {
    const std::int64_t extent = c.shape[axis];
    Shape extents(kNeighbours);
    std::iota(extents.begin(), extents.end(), extent);
    extents.insert(extents.end(), {2 * extent + kNeighbours, 3 * extent + 101, 64 * extent});
    for (std::int64_t small = 1; small < std::min<std::int64_t>(extent, 3); ++small) extents.push_back(small);
    Shape shape = c.shape;
    for (const std::int64_t other : extents) {
      shape[axis] = other;
      if (std::optional<ResolvedCase> valid = with_shape(shape)) along_[axis].push_back(std::move(*valid));
    }
  }
}

std::optional<ResolvedCase> ShapeSamples::with_shape(const Shape& shape) const {
  Case c = own_.c;
  c.shape = shape;
  try {
    c.op->canonicalize(c);
    return ResolvedCase(std::move(c));
  } catch (const CaseError&) {
    return std::nullopt;
  }
}

ShapeSamples::Fit ShapeSamples::fit(const Quantity& quantity) const {
  const double own = quantity(own_);
  Fit fixed{own};
  std::optional<ShapeFormula> product = 1;
  Shape all_changed = own_.c.shape;
  double least = 1;
  for (std::size_t axis = 0; axis < along_.size(); ++axis) {
    std::vector<ShapeSample> samples;
    for (const ResolvedCase& other : along_[axis]) samples.push_back({other.c.shape, quantity(other)});
    // One sample says nothing of how a quantity follows the extent.
    if (samples.size() > 1 && std::ranges::count(samples, own, &ShapeSample::value) == std::ssize(samples))
      continue;
    const std::optional<ShapeFormula> factor = factor_along(samples, axis);
    product = !product || !factor        ? std::nullopt
              : fixed.fixed_axes.empty() ? factor
                                         : ShapeFormula("*", {*product, *factor});
    fixed.fixed_axes.push_back(axis);
    all_changed[axis] = samples[samples.size() / 2].shape[axis];
    least = std::min(least, std::ranges::min(samples, {}, &ShapeSample::value).value);
  }
  const std::optional<ResolvedCase> other = with_shape(all_changed);
  if (!product || !other) return fixed;
  product = scaled_to({{own_.c.shape, own}, {all_changed, quantity(*other)}}, *product);
  if (!product) return fixed;
  if (!product->term.is_constant()) product->range = product->range.within({least, kLargestQuantity});
  return {*product};
}

}  // namespace fuselab
