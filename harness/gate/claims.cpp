#include "harness/gate/claims.h"

#include "harness/spec/layouts.h"

namespace fuselab {
namespace {

// Odd offsets and gaps: for all tensors, then for each alone, so that a shortcut which looks at
// only one of them shows.
std::vector<std::map<std::string, Spacing>> spacings(const Case& c) {
  std::vector<std::map<std::string, Spacing>> all(3);
  std::int64_t odd = 1;
  const std::vector<TensorSpec> specs = c.op->tensors(c);
  for (const TensorName& tensor : c.op->info().tensors) {
    if (tensor.role != Role::input && tensor.role != Role::output) continue;
    if (tensor.opt_in && !specs[c.op->tensor_index(tensor.name)].present()) continue;
    all[1][tensor.name] = {odd + 2, odd};
    all[2][tensor.name] = {odd, 0};
    all.push_back({{tensor.name, {0, 16}}});
    odd += 2;
  }
  return all;
}

bool call_mentions(const Manifest& kernel, const std::function<bool(const Symbol&)>& wanted) {
  const auto has = [&](const Expression& expression) { return expression.mentions(wanted); };
  const auto in_define = [&](const Define& define) {
    return std::holds_alternative<Expression>(define.value) && has(std::get<Expression>(define.value));
  };
  const auto in_step = [&](const CallSpec& step) {
    return std::ranges::any_of(step.arguments,
                               [&](const ArgumentSpec& each) { return each.mentions(wanted); }) ||
           std::ranges::any_of(step.global, has) || (step.work && has(*step.work));
  };
  return std::ranges::any_of(kernel.steps, in_step) || std::ranges::any_of(kernel.defines, in_define);
}

// A kernel that is told its extents one by one cannot know of more than it is told.
std::size_t highest_rank(const Manifest& kernel) {
  for (std::size_t rank = kMaxRank; rank > 1; --rank) {
    const auto is_slowest = [=](const Symbol& symbol) {
      using Kind = Symbol::Kind;
      return symbol.kind == Kind::dim ? symbol.dimension == rank - 1
                                      : rank == 4 && (symbol.kind == Kind::n || symbol.kind == Kind::h);
    };
    if (call_mentions(kernel, is_slowest)) return rank;
  }
  return kMaxRank;
}

std::size_t rank_of(const Case& c) { return c.op->tensors(c)[c.op->input_count()].shape.size(); }

}  // namespace

std::vector<FieldValue> values_of(const Manifest& kernel, const Field& field, const Case& c) {
  if (field.names_the_operation || field.kind == FieldKind::shape || !c.op->field_matters(c, field.name))
    return {};
  const auto listed = kernel.supports.fields.find(field.name);
  if (listed == kernel.supports.fields.end()) return field.values;
  const bool is_unclaimed = field.opt_in && listed->second == std::vector{field.default_value.value()};
  return is_unclaimed ? std::vector<FieldValue>{} : listed->second;
}

std::vector<Case> memory_forms(const Manifest& kernel, const Case& c) {
  std::vector<Case> forms;
  for (const bool in_place : {false, true}) {
    Case form = c;
    form.in_place = in_place;
    form.strided = false;
    form.spacing.clear();
    forms.push_back(form);
    form.strided = true;
    for (const auto& spacing : spacings(c)) {
      form.spacing = spacing;
      forms.push_back(form);
    }
  }
  const auto is_claimed = [&](const char* name, bool used) {
    return std::ranges::count(kernel.supports.forms.at(name), used) > 0;
  };
  std::erase_if(forms, [&](const Case& form) {
    return !is_claimed("in_place", form.in_place) || !is_claimed("strided", form.strided);
  });
  return forms;
}

std::vector<Case> other_forms(const Manifest& kernel, const Case& c) {
  std::size_t highest = highest_rank(kernel);
  for (const auto& [tensor, layout] : kernel.layouts) {
    const Role role = c.op->info().tensors[tensor].role;
    if (role == Role::input || role == Role::output) highest = std::min(highest, highest_rank_of(layout));
  }
  highest = std::max(highest, rank_of(c));
  std::vector<Case> forms = c.op->other_forms(c);
  std::erase_if(forms, [&](const Case& form) { return rank_of(form) > highest; });
  return forms;
}

std::set<std::int64_t> tile_sizes(const Variant& variant, const Case& c) {
  const Manifest& kernel = *variant.kernel;
  const ResolvedCase resolved(c);
  const Binding binding(variant, resolved);
  std::vector<double> sizes;
  sizes.reserve(kernel.tiles.size() + 2);
  for (const Expression& tile : kernel.tiles) sizes.push_back(binding.evaluate(tile));
  const auto vector = std::ranges::find(kernel.parameters, "vec_size", &Parameter::name);
  if (vector != kernel.parameters.end()) sizes.push_back(variant.values[vector - kernel.parameters.begin()]);
  const double lanes = vector != kernel.parameters.end() ? sizes.back() : 1;
  for (const CallSpec& step : kernel.steps) {
    if (!step.local.empty()) sizes.push_back(binding.evaluate(step.local.front()) * lanes);
  }
  std::set<std::int64_t> tiles;
  for (const double size : sizes) {
    if (size >= 2 && size <= kMostProbeWork) tiles.insert(static_cast<std::int64_t>(size));
  }
  return tiles;
}

}  // namespace fuselab
