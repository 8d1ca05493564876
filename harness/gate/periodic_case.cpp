#include "harness/gate/periodic_case.h"

#include "harness/gate/probe_list.h"
#include "harness/spec/formula/definition.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

// Shorter periods would make the worker copy and compare in tiny pieces.
constexpr std::int64_t kLeastPeriod = 1024;
constexpr std::int64_t kCheapTerms = 9;
// A kernel for few samples may still take this many elements along another axis.
constexpr std::int64_t kManyElements = 1 << 22;

// Whether the formula computes with the axis or with an index along it, as in `r < 1000`. A few periods
// would not show that.
bool computes_with_axis(const Definition& definition, std::size_t axis) {
  const auto is_axis = [=](const Symbol& symbol) {
    return symbol.kind == Symbol::Kind::variable && symbol.index == axis;
  };
  int uses = 0;
  for (const Statement& statement : definition.statements) {
    if (statement.value.mentions(is_axis)) return true;
    for (const Loop& loop : statement.loops) {
      const auto is_index = [&](const Term& term) {
        return term.operation == nullptr && term.symbol.kind == Symbol::Kind::index &&
               term.symbol.index == loop.index;
      };
      if (!loop.extent.mentions(is_axis)) continue;
      for_each_term(statement.value, [&](const Term& term) {
        uses += is_index(term) ? 1 : 0;
        if (term.operation == &kElement)
          uses -= static_cast<int>(std::ranges::count_if(term.operands, is_index));
      });
    }
  }
  return uses > 0;
}

}  // namespace

std::optional<PeriodicCase> PeriodicCase::along(std::size_t axis, const Case& form, Shape extents,
                                                const Variant& variant) {
  if (const Definition* definition = definition_of(*form.op);
      definition != nullptr && computes_with_axis(*definition, axis))
    return std::nullopt;
  // An odd period, so that an offset which wraps at a power of two lands on other values.
  extents[axis] = 1;
  extents[axis] = std::max<std::int64_t>(3, kLeastPeriod / element_count(extents)) | 1;
  Probe probe(form, extents, axis_values(form.op->axes(form), &Axis::value));
  const ResolvedCase* open = probe.for_variant(variant);
  if (open == nullptr) return std::nullopt;
  QuantizationFit fit(open->c, InputKind::ordinary);
  const ResolvedCase* period = fit.for_variant(variant);
  if (period == nullptr) return std::nullopt;
  PeriodicCase periodic(*period, axis);
  const std::optional<ResolvedCase> twice = periodic.repeated(2, variant);
  return twice && periodic.repeats_in(*twice) ? std::optional(std::move(periodic)) : std::nullopt;
}

std::optional<ResolvedCase> PeriodicCase::repeated(std::int64_t times, const Variant& variant) const {
  Shape extents = axis_values(period_.c.op->axes(period_.c), &Axis::value);
  extents[axis_] *= times;
  std::optional<Case> c = resized(period_.c, extents);
  if (!c) return std::nullopt;
  ResolvedCase whole(std::move(*c));
  const auto follows = [&](const TensorSpec& all, const TensorSpec& part) {
    return all.size() == part.size() || all.size() == times * part.size();
  };
  if (!std::ranges::equal(whole.tensors, period_.tensors, follows) ||
      whole.largest_tensor() == period_.largest_tensor() || unsupported_field(*variant.kernel, whole) ||
      Binding(variant, whole).broken_requirement() != nullptr)
    return std::nullopt;
  return whole;
}

bool PeriodicCase::repeats_in(const ResolvedCase& whole) const {
  const TestVector once = make_test_vector(period_, {});
  Inputs inputs = once.tensors().inputs;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const Bytes& own = once.tensors().inputs[input].bytes;
    while (inputs[input].size() < whole.tensors[input].size())
      inputs[input].bytes.insert(inputs[input].bytes.end(), own.begin(), own.end());
  }
  const auto repeats = [](const Expected& all, const Expected& part) {
    for (std::int64_t index = 0; index < all.size(); ++index) {
      if (all.bound[index] != part.bound[index % part.size()] ||
          !part.accepts(index % part.size(), all.value[index]))
        return false;
    }
    return true;
  };
  return std::ranges::equal(given_test_vector(whole, std::move(inputs), {}, false).tensors().outputs,
                            once.tensors().outputs, repeats);
}

TestVector PeriodicCase::test(const ResolvedCase& whole, const InputSpec& input) const {
  TestVector test = make_test_vector(period_, input);
  test.resolved = whole;
  test.kind.reset();
  return test;
}

Shape cheap_extents(const Case& form) {
  constexpr std::int64_t kShortAxis = 32;
  const std::vector<Axis> axes = form.op->axes(form);
  Shape extents;
  for (const Axis& axis : axes)
    extents.push_back(axis.large <= kShortAxis ? axis.large : axis.vector_and_tail);
  const auto terms = [&](const Shape& some) {
    const std::optional<Case> c = resized(form, some);
    return c ? std::optional(c->op->terms(*c)) : std::nullopt;
  };
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    Shape longer = extents;
    longer[axis] = std::clamp<std::int64_t>(axes[axis].extended, 131, 515);
    if (axes[axis].sweep > kShortAxis && terms(longer) && terms(longer) <= terms(extents)) extents = longer;
  }
  return extents;
}

std::vector<Case> cheap_forms(const Case& c) {
  Case dense = probe_form(c);
  dense.strided = false;
  dense.spacing.clear();
  std::vector<Case> forms{dense, probe_form(c)};
  const std::optional<Case> own = resized(dense, cheap_extents(dense));
  c.op->shorten_sum(dense);
  if (!own || c.op->terms(*own) > kCheapTerms) forms.insert(forms.begin(), dense);
  if (!c.strided) forms.pop_back();
  return forms;
}

std::optional<PeriodicCase> first_periodic_case(const Case& c, const Variant& variant) {
  std::optional<PeriodicCase> limited;
  std::vector<std::pair<Case, Shape>> starts;
  for (const Case& form : cheap_forms(c)) starts.emplace_back(form, cheap_extents(form));
  // Beside larger weights, a few more rows do not count as growth. With the narrowest weights they do.
  starts.emplace_back(starts.front().first, Shape(starts.front().second.size(), 1));
  for (auto& [form, extents] : starts) {
    for (std::size_t axis = 0; axis < extents.size(); extents[axis++] = 1) {
      std::optional<PeriodicCase> periodic = PeriodicCase::along(axis, form, extents, variant);
      if (periodic && periodic->repeated(kManyElements / periodic->period().largest_tensor() + 2, variant))
        return periodic;
      if (!limited) limited = std::move(periodic);
    }
  }
  return limited;
}

}  // namespace fuselab
