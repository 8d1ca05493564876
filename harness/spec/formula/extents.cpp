#include "harness/spec/formula/extents.h"

#include <bit>
#include <utility>

#include <fmt/format.h>

#include <numeric>

#include "harness/spec/formula/formula_operator.h"

namespace fuselab {
namespace {

// How far an axis is searched for valid extents, one by one.
constexpr std::int64_t kSearchedExtents = 256;
constexpr std::int64_t kLongReduction = 70001;
constexpr double kLargeTensor = 0x1p20;
constexpr double kLargeWork = 0x1p23;
// What a reduction counts as, if a tensor or an intermediate gives its length.
constexpr double kUnknownExtent = 8;

using IndexValues = std::array<double, kMostIndices>;

// An extent that depends on other indices, as a causal one does, is longest at one of their ends.
double longest(const Term& extent, const Variables& variables, const IndexValues& last) {
  bool is_known = true;
  for_each_term(extent, [&](const Term& term) {
    is_known &= term.operation == nullptr || term.operation->apply != nullptr || term.operation->is_lazy();
  });
  if (!is_known) return kUnknownExtent;
  double most = 1;
  for (const double share : {0, 1}) {
    most = std::max(most, extent.evaluate([&](const Symbol& symbol) {
      return symbol.kind == Symbol::Kind::index ? share * last.at(symbol.index) : variables[symbol.index];
    }));
  }
  return most;
}

double reduced_terms(const Term& term, const Variables& variables, IndexValues& last) {
  if (is_reduction(term.operation)) {
    const double extent = longest(term.operands[1], variables, last);
    last.at(term.operands[0].symbol.index) = extent - 1;
    return extent * std::max(1.0, reduced_terms(term.operands[2], variables, last));
  }
  double terms = 0;
  for (const Term& operand : term.operands) terms += reduced_terms(operand, variables, last);
  return terms;
}

double size_of(const Statement& statement, const Variables& variables) {
  double size = 1;
  for (const Loop& loop : statement.loops) size *= variables.evaluate(loop.extent);
  return size;
}

double size_of(const TensorDefinition& tensor, const Variables& variables) {
  double size = 1;
  for (const Expression& extent : tensor.shape) size *= variables.evaluate(extent);
  return size;
}

bool mentions_axis(const Term& term, std::size_t axis) {
  return term.mentions(
      [=](const Symbol& symbol) { return symbol.kind == Symbol::Kind::variable && symbol.index == axis; });
}

// Larger extents come first, since a kernel's faults need room.
Shape extents_near(std::int64_t extent) {
  Shape near;
  for (std::int64_t distance = 1; distance <= kSearchedExtents; ++distance) near.push_back(extent + distance);
  for (std::int64_t power = 2 * kSearchedExtents; power <= 1 << 16; power *= 2)
    near.push_back(round_up(extent, power));
  for (std::int64_t less = extent - 1; less > 0;)
    less = near.emplace_back(less) > kSearchedExtents && extent - less > kSearchedExtents
               ? static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(less - 1))
               : less - 1;
  return near;
}

}  // namespace

double work_of(const Statement& statement, const Variables& variables) {
  IndexValues last{};
  for (const Loop& loop : statement.loops) last.at(loop.index) = variables.evaluate(loop.extent) - 1;
  return size_of(statement, variables) * std::max(1.0, reduced_terms(statement.value, variables, last));
}

double formula_bytes(const Case& c) {
  const Definition* definition = definition_of(*c.op);
  if (definition == nullptr) return 0;
  const Variables variables(c);
  double elements = 0;
  for (const TensorDefinition& tensor : definition->tensors) elements += size_of(tensor, variables);
  for (const Statement& statement : definition->statements) elements += 2 * size_of(statement, variables);
  return elements * sizeof(double);
}

double longest_reduction(const Definition& definition, const Case& c) {
  const Variables variables(c);
  double terms = 1;
  for (const Statement& statement : definition.statements)
    terms = std::max(terms, work_of(statement, variables) / size_of(statement, variables));
  return terms;
}

bool ExtentRules::Constraint::holds(const Variables& variables) const {
  if (condition != nullptr && variables.evaluate(*condition) == 0) return true;
  const double value = variables.evaluate(*term);
  return is_extent ? value >= 1 && value <= kMostElements && value == std::floor(value) : std::abs(value) > 0;
}

ExtentRules::ExtentRules(const Definition& definition)
    : definition_(definition), is_innermost_(definition.info.axes.size()), is_reduced_(is_innermost_) {
  const auto mark = [](std::vector<bool>& flags, const Term& term) {
    for (std::size_t axis = 0; axis < flags.size(); ++axis)
      flags[axis] = flags[axis] || mentions_axis(term, axis);
  };
  for (const Expression& requirement : definition.requirements)
    constraints_.push_back({&requirement.tree(), requirement.text(), false});
  for (const TensorDefinition& tensor : definition.tensors) {
    for (const Expression& extent : tensor.shape)
      constraints_.push_back({&extent.tree(), fmt::format("the extent {} of {}", extent.text(), tensor.name),
                              true, &tensor.condition.tree()});
    if (!tensor.shape.empty()) mark(is_innermost_, tensor.shape.back().tree());
  }
  for (const Statement& statement : definition.statements) {
    for (const Loop& loop : statement.loops) {
      if (!statement.output) constraints_.push_back({&loop.extent, "an extent of " + statement.name});
    }
    for_each_term(statement.value, [&](const Term& term) {
      if (is_reduction(term.operation)) mark(is_reduced_, term.operands[1]);
    });
  }
  for (Constraint& constraint : constraints_) {
    for (std::size_t axis = 0; axis < is_reduced_.size(); ++axis) {
      if (mentions_axis(*constraint.term, axis)) constraint.axes.push_back(axis);
    }
  }
}

std::size_t ExtentRules::first_broken(const Variables& variables) const {
  return std::ranges::find_if(constraints_, [&](const Constraint& one) { return !one.holds(variables); }) -
         constraints_.begin();
}

double ExtentRules::total_work(const Variables& variables) const {
  double work = 0;
  for (const Statement& statement : definition_.statements) work += work_of(statement, variables);
  return work;
}

void ExtentRules::validate(const Case& c) const {
  const Variables variables(c);
  const OperatorInfo& info = definition_.info;
  if (const std::size_t broken = first_broken(variables); broken < constraints_.size()) {
    const Constraint& constraint = constraints_[broken];
    const std::string key = constraint.axes.empty() ? "op" : info.axes[constraint.axes.front()];
    if (!constraint.is_extent)
      throw CaseError(key, fmt::format("{} requires {}", info.name, constraint.description));
    throw CaseError(key, fmt::format("{} is {}, but must be a whole number from 1", constraint.description,
                                     variables.evaluate(*constraint.term)));
  }
  double elements = 0;
  for (const Statement& statement : definition_.statements)
    elements += statement.output ? 0 : size_of(statement, variables);
  if (elements > kMostIntermediateElements) {
    throw CaseError(info.axes.front(),
                    fmt::format("the formula's intermediates have {:.3g} elements, and the limit is {:.3g}",
                                elements, kMostIntermediateElements));
  }
  if (const double work = total_work(variables); work > kMostFormulaWork) {
    throw CaseError(info.axes.front(),
                    fmt::format("the formula has {:.3g} terms to evaluate, and the limit is {:.3g}", work,
                                kMostFormulaWork));
  }
}

bool ExtentRules::mend(Variables& variables, std::size_t broken) const {
  const std::vector<std::size_t>& axes = constraints_[broken].axes;
  std::vector<Shape> candidates;
  std::size_t most = 0;
  for (const std::size_t axis : axes)
    most = std::max(most,
                    candidates.emplace_back(extents_near(static_cast<std::int64_t>(variables[axis]))).size());
  for (std::size_t rank = 0; rank < most; ++rank) {
    for (std::size_t one = 0; one < axes.size(); ++one) {
      if (rank >= candidates[one].size()) continue;
      const double before = std::exchange(variables[axes[one]], static_cast<double>(candidates[one][rank]));
      if (constraints_[broken].holds(variables) && first_broken(variables) > broken) return true;
      variables[axes[one]] = before;
    }
  }
  return false;
}

void ExtentRules::repair(Variables& variables) const {
  for (std::size_t broken = first_broken(variables); broken < constraints_.size() && mend(variables, broken);)
    broken = first_broken(variables);
}

ExtentRules::Progression ExtentRules::progression_of(Variables variables, std::size_t axis) const {
  constexpr std::size_t kSamples = 17;
  const TensorDefinition& output = *std::ranges::find(
      definition_.tensors, std::ranges::find(definition_.info.tensors, Role::output, &TensorName::role)->name,
      &TensorDefinition::name);
  Shape valid;
  // The positions among them at which the output grows.
  Shape growths;
  double size = 0;
  const auto least = static_cast<std::int64_t>(variables[axis]);
  for (std::int64_t extent = least;
       extent <= least + std::max(4 * kSearchedExtents, least) && valid.size() < kSamples; ++extent) {
    variables[axis] = static_cast<double>(extent);
    if (first_broken(variables) < constraints_.size()) continue;
    if (std::exchange(size, size_of(output, variables)) != size) growths.push_back(std::ssize(valid));
    valid.push_back(extent);
  }
  if (valid.size() < 2) return {};
  Progression progression{valid[0], 0, growths.size() > 2 ? growths[2] - growths[1] : 1};
  for (const std::int64_t extent : valid)
    progression.period = std::gcd(progression.period, extent - valid[0]);
  return progression;
}

const std::vector<ExtentRules::Progression>& ExtentRules::progressions(const Case& c) const {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = progressions_.try_emplace(c.fields);
  if (!is_new) return entry->second;
  Variables least(c);
  for (std::size_t axis = 0; axis < c.shape.size(); ++axis) least[axis] = 1;
  repair(least);
  for (std::size_t axis = 0; axis < c.shape.size(); ++axis)
    entry->second.push_back(progression_of(least, axis));
  return entry->second;
}

void ExtentRules::resize(Case& c, const Shape& counts) const {
  const std::vector<Progression>& all = progressions(c);
  Variables variables(c);
  for (std::size_t axis = 0; axis < all.size(); ++axis)
    variables[axis] = static_cast<double>(all[axis].first + all[axis].period * (counts[axis] - 1));
  repair(variables);
  for (std::size_t axis = 0; axis < all.size(); ++axis)
    c.shape[axis] = static_cast<std::int64_t>(variables[axis]);
}

// The first axis grows until a tensor has a million elements, or the work is too much.
std::int64_t ExtentRules::large_count(Case c, const Shape& counts) const {
  resize(c, counts);
  const Progression& first = progressions(c).front();
  Variables variables(c);
  const auto is_large = [&](const TensorDefinition& tensor) {
    return size_of(tensor, variables) >= kLargeTensor;
  };
  std::int64_t count = 1;
  for (; static_cast<double>(count) < 2 * kLargeTensor; count = 2 * count + 1) {
    variables[0] = static_cast<double>(first.first + first.period * (count - 1));
    if (std::ranges::any_of(definition_.tensors, is_large) || total_work(variables) > kLargeWork) break;
  }
  return count;
}

std::vector<Axis> ExtentRules::axes(const Case& c) const {
  const std::vector<Progression>& all = progressions(c);
  const bool has_one_innermost = std::ranges::count(is_innermost_, true) == 1;
  std::vector<Axis> axes;
  Shape large;
  for (std::size_t position = 0; position < all.size(); ++position) {
    const auto [first, period, step] = all[position];
    // Neighbours differ, so that swapped extents show.
    const auto offset = static_cast<std::int64_t>(position % 3);
    Axis axis{.sweep = 9,
              .small = 2 + offset % 2,
              .vector_and_tail = all.size() > 4 ? 3 + offset : 5 + offset,
              .extended = 19};
    if (is_innermost_[position]) {
      // Whole blocks are no tails, and a few of them are enough.
      axis = {.sweep = 33,
              .small = period > 4 ? 2 : 5 + offset,
              .vector_and_tail = period > 4          ? 5
                                 : has_one_innermost ? 37
                                                     : 19 + 2 * offset,
              .extended = has_one_innermost && period <= 4 ? 4100 : 131};
    }
    axis.value = std::max<std::int64_t>(0, ceil_div(c.shape[position] - first, period)) + 1;
    axis.step = step;
    axis.large =
        large.emplace_back(has_one_innermost && is_innermost_[position] ? ceil_div(15, period) : axis.small);
    axis.longest = is_reduced_[position] ? ceil_div(kLongReduction, period) : 0;
    axes.push_back(axis);
  }
  axes.front().large = large_count(c, large);
  return axes;
}

}  // namespace fuselab
