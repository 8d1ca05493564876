#include "harness/gate/case_series.h"

#include <utility>

namespace fuselab {
namespace {

constexpr std::int64_t kLargestValue = 1 << 23;

// An operator file does not say what a field means, and a mode or a scale has no use for a block's size.
bool holds_a_size(const Field& field, const Case& c) {
  if (!std::ranges::all_of(field.values,
                           [](const FieldValue& one) { return std::holds_alternative<std::int64_t>(one); }))
    return false;
  std::set<std::pair<Shape, std::int64_t>> sizes;
  for (const FieldValue& value : field.values) {
    Case other = c;
    other.fields.at(field.name) = value;
    if (const std::optional<Case> sized = resized(other, Shape(c.shape.size(), 9))) {
      const ResolvedCase resolved(*sized);
      Shape elements;
      for (const TensorSpec& tensor : resolved.tensors) elements.push_back(tensor.size());
      sizes.emplace(elements, c.op->terms(*sized));
    }
  }
  return sizes.size() > 2 ||
         (sizes.size() == 2 && std::ranges::count(field.values, FieldValue(std::int64_t{0})) == 0);
}

}  // namespace

std::vector<CaseVariable> variables_of(const Manifest& kernel, const Case& c) {
  std::vector<CaseVariable> variables(c.op->axes(c).size());
  for (std::size_t axis = 0; axis < variables.size(); ++axis) variables[axis].position = axis;
  for (const Field& field : c.op->info().fields) {
    if (field.values.empty() || kernel.supports.fields.contains(field.name)) continue;
    if (field.kind == FieldKind::pair)
      variables.insert(variables.end(), {{&field, 0b11}, {&field, 0b01}, {&field, 0b10}});
    if (field.kind == FieldKind::padding)
      variables.insert(variables.end(), {{&field, 0b0011}, {&field, 0b1100}});
    if (field.kind == FieldKind::count || (field.kind == FieldKind::number && holds_a_size(field, c)))
      variables.push_back({&field, 1});
  }
  return variables;
}

double load_of(const ResolvedCase& resolved) {
  double elements = 0;
  for (const TensorSpec& tensor : resolved.tensors) elements += static_cast<double>(tensor.size());
  return std::max(elements, multiply_adds(resolved.c));
}

CasePoint CaseSeries::point_at(std::int64_t value) const {
  CasePoint point = start_;
  if (variable_.field == nullptr) {
    point.extents[variable_.position] = value;
    return point;
  }
  Case& form = point.form;
  FieldValue& held = form.fields.at(variable_.field->name);
  if (variable_.field->kind == FieldKind::padding && !std::holds_alternative<Shape>(held)) held = Shape(4);
  if (auto* numbers = std::get_if<Shape>(&held)) {
    for (std::size_t part = 0; part < numbers->size(); ++part) {
      if ((variable_.position >> part & 1U) != 0) (*numbers)[part] = value;
    }
  } else {
    held = value;
  }
  // Each axis keeps its number of outputs.
  const std::vector<Axis> before = form.op->axes(start_.form);
  const std::vector<Axis> after = form.op->axes(form);
  for (std::size_t axis = 0; axis < after.size(); ++axis)
    point.extents[axis] = (point.extents[axis] - 1) / before[axis].step * after[axis].step + 1;
  // A padded image may be smaller than the filter, whose outer taps then meet only padding.
  const auto padding = form.fields.find("padding");
  if (padding == form.fields.end() || padding->second != FieldValue(std::string("same"))) return point;
  for (const std::size_t axis : {0, 1}) {
    const std::int64_t reach = form.extents("kernel_size")[axis] / 2 * form.extents("dilation")[axis];
    point.extents[axis + 1] = std::max(point.extents[axis + 1], reach + 1);
  }
  return point;
}

const ResolvedCase* CaseSeries::at(std::int64_t value) {
  const auto [entry, is_new] = cases_.try_emplace(value);
  if (is_new && value >= 1 && value <= kLargestValue) {
    CasePoint point = point_at(value);
    if (std::optional<Case> c = resized(std::move(point.form), point.extents))
      entry->second.emplace(std::move(*c));
    if (entry->second && load_of(*entry->second) > most_load_) entry->second.reset();
  }
  return entry->second ? &*entry->second : nullptr;
}

Shape CaseSeries::values_around(const Quantity& quantity, double target) {
  // A field may have to be even.
  const auto valid = [&](std::int64_t value) { return at(value) != nullptr ? value : value + 1; };
  const auto side = [&](std::int64_t value) -> std::optional<int> {
    value = valid(value);
    if (at(value) == nullptr) return std::nullopt;
    const double excess = quantity(*at(value), value) - target;
    return excess < 0 ? -1 : excess > 0 ? 1 : 0;
  };
  // The first value after this one that lies on another side, or has no case.
  const auto next_change = [&](std::int64_t same) {
    const std::optional<int> first = side(same);
    std::int64_t other = same + 1;
    for (std::int64_t step = 1; side(other) == first; step *= 2) same = std::exchange(other, other + step);
    while (other - same > 1) {
      const std::int64_t middle = (same + other) / 2;
      (side(middle) == first ? same : other) = middle;
    }
    return other;
  };
  if (!side(1)) return {};
  const std::int64_t change = next_change(1);
  if (!side(change)) return {};
  Shape values{at(change - 1) != nullptr ? change - 1 : change - 2, valid(change)};
  if (side(change) == 0) values.push_back(valid(next_change(change)));
  std::erase_if(values, [&](std::int64_t value) { return at(value) == nullptr; });
  return values;
}

}  // namespace fuselab
