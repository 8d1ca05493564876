#include "harness/spec/shape_condition.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

// Past two steps of any usual stride or tile.
constexpr std::int64_t kNeighbours = 34;

bool follows_extents(const Expression& expression) {
  return expression.mentions(&Symbol::depends_on_extents);
}

// As `height * floor((x + offset) / width)`, which is how strides, tiles and multipliers act on an extent.
std::optional<std::string> staircase(const std::vector<std::array<double, 2>>& points, const std::string& x) {
  std::vector<std::size_t> steps;
  for (std::size_t index = 1; index < points.size(); ++index) {
    if (points[index][1] != points[index - 1][1]) steps.push_back(index);
  }
  if (steps.size() < 2) return std::nullopt;
  const auto [first_x, first_y] = points[steps[0]];
  const double width = points[steps[1]][0] - first_x;
  const double height = points[steps[1]][1] - first_y;
  const double offset = first_y / height * width - first_x;
  const auto fits = [&](const std::array<double, 2>& point) {
    return height * std::floor((point[0] + offset) / width) == point[1];
  };
  if (!std::ranges::all_of(points, fits)) return std::nullopt;
  std::string text = offset == 0 ? x : fmt::format("({}{:+})", x, offset);
  if (width != 1) text = fmt::format("floor({}/{})", text, width);
  return height == 1 ? text : fmt::format("({}*{})", height, text);
}

std::string number_or_name(double value) { return Term{.symbol = {.value = value}}.print({}); }

}  // namespace

void ShapeConditions::vary_shape() {
  const Case& own = resolved_.c;
  along_.resize(own.shape.size());
  for (std::size_t axis = 0; axis < own.shape.size(); ++axis) {
    const std::int64_t extent = own.shape[axis];
    std::set<std::int64_t> extents{1, 2, 2 * extent + kNeighbours, 3 * extent + 101, 64 * extent};
    for (std::int64_t step = 0; step < kNeighbours; ++step) extents.insert(extent + step);
    for (const std::int64_t other : extents) {
      Case c = own;
      c.shape[axis] = other;
      try {
        c.op->canonicalize(c);
        along_[axis].emplace_back(std::move(c));
      } catch (const CaseError&) {
        continue;
      }
    }
  }
}

std::string ShapeConditions::formula(const Quantity& quantity) {
  if (along_.empty()) vary_shape();
  const double own = quantity(resolved_);
  std::vector<std::size_t> followed;
  for (std::size_t axis = 0; axis < along_.size(); ++axis) {
    if (std::ranges::any_of(along_[axis], [&](const ResolvedCase& other) { return quantity(other) != own; }))
      followed.push_back(axis);
  }
  if (followed.size() == 1) {
    const std::size_t axis = followed.front();
    std::vector<std::array<double, 2>> points;
    for (const ResolvedCase& other : along_[axis])
      points.push_back({static_cast<double>(other.c.shape[axis]), quantity(other)});
    // Steps are read off consecutive extents; the far ones only have to agree.
    std::ranges::stable_partition(
        points, [&](const auto& point) { return point[0] >= static_cast<double>(resolved_.c.shape[axis]); });
    if (const std::optional<std::string> text = staircase(points, fmt::format("s{}", axis))) return *text;
  }
  pinned_.insert(followed.begin(), followed.end());
  return number_or_name(own);
}

std::string ShapeConditions::spell(const Variant& variant, const Symbol& symbol) {
  if (!symbol.depends_on_extents()) return number_or_name(Binding(variant, resolved_).value_of(symbol));
  if (symbol.kind != Symbol::Kind::size || !resolved_.tensors[symbol.index].present())
    return formula([&](const ResolvedCase& resolved) { return Binding(variant, resolved).value_of(symbol); });
  Names factors;
  for (std::size_t dimension = 0; dimension < resolved_.tensors[symbol.index].shape.size(); ++dimension)
    factors.push_back(spell(variant, {Symbol::Kind::dim, symbol.index, dimension}));
  return "(" + join(factors, "*") + ")";
}

std::string ShapeConditions::of(const Variant& variant) {
  const Manifest& kernel = *variant.kernel;
  pinned_.clear();
  const auto pin_all = [&] {
    for (std::size_t axis = 0; axis < resolved_.c.shape.size(); ++axis) pinned_.insert(axis);
  };
  const auto text = [&](const Expression& expression) {
    return "(" + expression.tree().print([&](const Symbol& symbol) { return spell(variant, symbol); }) + ")";
  };
  std::set<std::string> terms;
  if (!kernel.supports.shapes.empty()) pin_all();
  for (const Expression& requirement : kernel.requirements) {
    if (!follows_extents(requirement)) continue;
    if (is_quantized(resolved_.c.dtype) && requirement.mentions(&Symbol::depends_on_quantization)) {
      pin_all();
    } else {
      terms.insert(text(requirement));
    }
  }
  const CallSpec& call = kernel.call;
  for (std::size_t dimension = 0; call.exact_global && dimension < call.local.size(); ++dimension)
    terms.insert(
        fmt::format("({1}==0||{0}%{1}==0)", text(call.global[dimension]), text(call.local[dimension])));
  for (const ArgumentSpec& argument : call.arguments) {
    const bool is_narrow = argument.kind == ArgumentKind::int32 || argument.kind == ArgumentKind::uint32;
    if (is_narrow &&
        argument.value.mentions([](const Symbol& symbol) { return symbol.kind == Symbol::Kind::size; }))
      terms.insert(text(argument.value) +
                   (argument.kind == ArgumentKind::int32 ? "<2147483648" : "<4294967296"));
  }
  for (const std::size_t axis : pinned_) terms.insert(fmt::format("s{}=={}", axis, resolved_.c.shape[axis]));
  return terms.empty() ? "1" : join({terms.begin(), terms.end()}, "&&");
}

}  // namespace fuselab
