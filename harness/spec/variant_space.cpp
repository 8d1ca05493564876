#include "harness/spec/variant_space.h"

#include <numeric>

#include "harness/spec/cpu_target.h"
#include "harness/spec/shape_formula.h"

namespace fuselab {
namespace {

// A step is one value tried for one parameter.
constexpr std::int64_t kAnySteps = std::numeric_limits<std::int64_t>::max() / 2;
constexpr std::int64_t kStepsForAny = 20'000'000;
constexpr std::int64_t kStepsInOrder = 2'000'000;
constexpr std::int64_t kStepsForValue = 2000;
constexpr std::int64_t kStepsOfVariant = 10;
constexpr std::int64_t kStepsOfDraw = 100;
// What matching an id, or an admission, takes beside a step.
constexpr std::int64_t kStepsOfLastTest = 20;
constexpr std::uint64_t kAllParameters = ~std::uint64_t{0};

// Parameters past the 63rd share a bit, which only makes backjumping more cautious.
std::uint64_t bit_of(std::size_t parameter) {
  return std::uint64_t{1} << std::min<std::size_t>(parameter, 63);
}

// What the term can come to while each parameter lies in its range. Other names may have any value.
Range bounds_of(const Term& term, const std::vector<Range>& parameters) {
  if (term.is_constant()) return {term.symbol.value, term.symbol.value};
  if (term.operation == nullptr)
    return term.symbol.kind == Symbol::Kind::parameter ? parameters[term.symbol.index] : Range{};
  constexpr Range kFalse{0, 0};
  const auto truth = [](bool may_fail, bool may_hold) {
    return Range{may_fail ? 0.0 : 1.0, may_hold ? 1.0 : 0.0};
  };
  const Operation& operation = *term.operation;
  const auto operand = [&](std::size_t position) { return bounds_of(term.operands[position], parameters); };
  const Range first = operand(0);
  if (operation.form == Operation::Form::conditional) {
    if (first == kFalse || !first.holds(0)) return operand(first == kFalse ? 2 : 1);
    return range_of_result(operation, operand(1), operand(2));
  }
  const Range last = term.operands.size() > 1 ? operand(1) : first;
  if (operation.form == Operation::Form::logical_and)
    return truth(first.holds(0) || last.holds(0), first != kFalse && last != kFalse);
  if (operation.form == Operation::Form::logical_or)
    return truth(first.holds(0) && last.holds(0), first != kFalse || last != kFalse);
  if (first.low == first.high && last.low == last.high) {
    const double value = operation.apply(first.low, last.low);
    return {value, value};
  }
  if (operation.name == "!") return truth(first != kFalse, first.holds(0));
  const bool are_apart = first.high < last.low || last.high < first.low;
  if (are_apart && (operation.name == "==" || operation.name == "!="))
    return operation.name == "==" ? kFalse : Range{1, 1};
  return range_of_result(operation, first, last);
}

template <typename Values>
void move_any_to(std::size_t position, Values& values, Random& random) {
  std::swap(values[position],
            values[random.whole(static_cast<std::int64_t>(position), std::ssize(values) - 1)]);
}

}  // namespace

Admission::Admission(const Case& c) : resolved_(c) {
  for (const InputKind kind : input_kinds(c.dtype)) fits_.emplace_back(c, kind);
}

const ResolvedCase* Admission::admit(Variant& variant, const Expression*& broken) {
  // One vector length that works is enough. The device decides which it gets.
  for (const std::int32_t bytes : kVectorLengths) {
    variant.cpu.vector_bytes = bytes;
    broken = Binding(variant, resolved_).broken_requirement(true);
    for (auto fit = fits_.begin(); broken == nullptr && fit != fits_.end(); ++fit) {
      if (const ResolvedCase* fitted = fit->for_variant(variant)) return fitted;
    }
    if (variant.kernel->vector_mode == VectorMode::fixed) break;
  }
  return nullptr;
}

double count_combinations(const ValueLists& lists) {
  return std::accumulate(lists.begin(), lists.end(), 1.0, [](double count, const auto& list) {
    return count * static_cast<double>(list.size());
  });
}

// A depth-first search that gives one parameter after another a value. It turns back as soon as interval
// arithmetic shows that a requirement must fail, and then jumps to the last parameter that is to blame.
class VariantSpace::Walk {
 public:
  // With `random`, the order of parameters and values is too.
  Walk(const VariantSpace& space, Random* random)
      : space_(space), random_(random), lists_(space.lists_), order_(lists_.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    for (const std::vector<double>& list : lists_)
      whole_ranges_.push_back(list.empty() ? Range{} : Range{std::ranges::min(list), std::ranges::max(list)});
    variant_ = {space.kernel_, std::vector<double>(lists_.size())};
  }

  // Calls `visit` for each variant until that gives false. `wanted` values are tried first, and the `fixed`
  // parameters take no others. True if it has met all variants.
  bool run(std::int64_t steps, const std::function<bool(const Variant&)>& visit,
           std::vector<double> wanted = {}, const std::vector<std::size_t>& fixed = {}) {
    for (std::size_t depth = 0; depth < order_.size() && random_ != nullptr; ++depth) {
      if (depth >= fixed.size())
        move_any_to(depth, order_, *random_);
      else
        std::swap(order_[depth], *std::ranges::find(order_, fixed[depth]));
    }
    last_step_ = steps_ + steps;
    visit_ = &visit;
    wanted_ = std::move(wanted);
    fixed_ = fixed.size();
    ranges_ = whole_ranges_;
    return count_combinations(lists_) == 0 || obstacle(std::nullopt) != nullptr || descend(0).has_value();
  }

  Finding find(std::int64_t steps, std::vector<double> wanted = {},
               const std::vector<std::size_t>& fixed = {}) {
    Finding finding;
    const auto keep = [&](const Variant& variant) { return !(finding.variant = variant).has_value(); };
    finding.is_empty = run(steps, keep, std::move(wanted), fixed);
    finding.broken = broken_;
    return finding;
  }

  std::int64_t steps() const { return steps_; }

 private:
  // A requirement that must fail now; among those that depend on the parameter, if one is given.
  const Requirement* obstacle(std::optional<std::size_t> parameter) {
    for (const Requirement& requirement : space_.requirements_) {
      if (parameter && (requirement.parameters & bit_of(*parameter)) == 0) continue;
      const Range bounds = bounds_of(requirement.term, ranges_);
      if (bounds != Range{0, 0} && !std::isnan(bounds.low)) continue;
      broken_ = requirement.stated;
      return &requirement;
    }
    return nullptr;
  }

  // These two give the parameters that are to blame if nothing more is found here, and nothing to end the
  // walk.
  std::optional<std::uint64_t> complete() {
    std::optional<std::uint64_t> undecided;
    for (const Requirement& requirement : space_.requirements_) {
      // Intervals cannot follow a NaN through an operation, so they leave that open too.
      if (requirement.is_open || bounds_of(requirement.term, ranges_).holds(0))
        undecided = undecided.value_or(0) | requirement.parameters;
    }
    if (undecided || space_.selects_) steps_ += kStepsOfLastTest;
    if (undecided && !admission_) admission_.emplace(space_.c_);
    if (undecided && admission_->admit(variant_, broken_) == nullptr) return undecided;
    if (space_.selects_ && !space_.selects_(space_.case_id_ + "/" + variant_id(variant_)))
      return kAllParameters;
    return (*visit_)(variant_) ? std::optional(kAllParameters) : std::nullopt;
  }

  std::optional<std::uint64_t> descend(std::size_t depth) {
    if (depth == order_.size()) return complete();
    const std::size_t parameter = order_[depth];
    std::vector<double>& values = lists_[parameter];
    const auto wanted = wanted_.empty() ? values.end() : std::ranges::find(values, wanted_[parameter]);
    if (wanted != values.end()) std::swap(values.front(), *wanted);
    std::uint64_t blamed = 0;
    for (std::size_t index = 0; index < (depth < fixed_ ? 1 : values.size()); ++index) {
      if (++steps_ > last_step_) return std::nullopt;
      if (random_ != nullptr && (index > 0 || wanted == values.end())) move_any_to(index, values, *random_);
      variant_.values[parameter] = values[index];
      ranges_[parameter] = {values[index], values[index]};
      const Requirement* broken = obstacle(parameter);
      const std::optional<std::uint64_t> causes = broken != nullptr ? broken->parameters : descend(depth + 1);
      if (!causes) return std::nullopt;
      const bool is_blameless = (*causes & bit_of(parameter)) == 0;
      blamed = (is_blameless ? 0 : blamed) | *causes;
      if (is_blameless) break;
    }
    ranges_[parameter] = whole_ranges_[parameter];
    return blamed;
  }

  const VariantSpace& space_;
  Random* random_;
  ValueLists lists_;
  std::vector<std::size_t> order_;
  std::vector<Range> whole_ranges_;
  std::optional<Admission> admission_;
  std::int64_t steps_ = 0;
  const Expression* broken_ = nullptr;

  // Of the run in hand.
  std::int64_t last_step_ = 0;
  const std::function<bool(const Variant&)>* visit_ = nullptr;
  std::vector<double> wanted_;
  std::size_t fixed_ = 0;
  std::vector<Range> ranges_;
  Variant variant_;
};

VariantSpace::VariantSpace(const Manifest& kernel, ValueLists lists, const Case& c)
    : kernel_(&kernel), lists_(std::move(lists)), c_(c), case_id_(case_id(c)) {
  const ResolvedCase resolved(c);
  const Variant any{&kernel, {}};
  const Binding binding(any, resolved);
  for (const Expression& stated : kernel.requirements) {
    Requirement& requirement = requirements_.emplace_back(Requirement{&stated, stated.tree()});
    const std::function<void(Term&)> put_in = [&](Term& term) {
      std::ranges::for_each(term.operands, put_in);
      if (term.operation != nullptr) return;
      const Symbol symbol = term.symbol;
      if (symbol.kind == Symbol::Kind::parameter) {
        requirement.parameters |= bit_of(symbol.index);
      } else if (!kernel.padding.empty() &&
                 (symbol.kind == Symbol::Kind::stride || symbol.kind == Symbol::Kind::offset)) {
        requirement.parameters = kAllParameters;
        requirement.is_open = true;
      } else if (symbol.kind == Symbol::Kind::vector_bytes || symbol.depends_on_quantization()) {
        requirement.is_open = true;
      } else {
        term.symbol = {.value = binding.value_of(symbol)};
      }
    };
    put_in(requirement.term);
  }
}

void VariantSpace::apply_filter(const std::string& filter) {
  if (filter.empty()) return;
  selects_ = id_filter(filter);
  lists_ = values_for_filter(filter, case_id_, *kernel_, lists_);
}

bool VariantSpace::has_values(const Variant& variant) const {
  const auto is_in = [](const auto& list, double value) { return std::ranges::count(list, value) > 0; };
  return variant.kernel == kernel_ && std::ranges::equal(lists_, variant.values, is_in);
}

bool VariantSpace::contains(Variant variant) const {
  const Expression* broken = nullptr;
  return has_values(variant) && Admission(c_).admit(variant, broken) != nullptr &&
         (!selects_ || selects_(case_id_ + "/" + variant_id(variant)));
}

VariantSpace::Finding VariantSpace::first() const {
  Finding finding = Walk(*this, nullptr).find(kStepsInOrder);
  Random random(0);
  for (Variant& any : finding.variant || finding.is_empty ? std::vector<Variant>{} : draw(nullptr, 1, random))
    finding.variant = std::move(any);
  return finding;
}

VariantSpace::Finding VariantSpace::with_value(std::size_t parameter, double value) const {
  Random random(0);
  std::vector<double> wanted(lists_.size(), kNaN);
  wanted[parameter] = value;
  return Walk(*this, &random).find(kStepsForValue, std::move(wanted), {parameter});
}

std::optional<std::size_t> VariantSpace::count(std::size_t most) const {
  const double combinations = count_combinations(lists_);
  const bool fits = combinations <= static_cast<double>(most);
  if (requirements_.empty() && !selects_)
    return fits ? std::optional(static_cast<std::size_t>(combinations)) : std::nullopt;
  const std::int64_t steps =
      fits ? kAnySteps : kStepsInOrder / 4 + kStepsOfVariant * static_cast<std::int64_t>(most);
  std::size_t met = 0;
  const bool is_whole =
      Walk(*this, nullptr).run(steps, [&](const Variant& /*any*/) { return ++met <= most; });
  return is_whole ? std::optional(met) : std::nullopt;
}

std::optional<std::vector<Variant>> VariantSpace::list(std::size_t most) const {
  // They are counted first, so that too many take no memory.
  if (!count(most)) return std::nullopt;
  std::vector<Variant> variants;
  Walk(*this, nullptr).run(kAnySteps, [&](const Variant& variant) {
    variants.push_back(variant);
    return true;
  });
  return variants;
}

std::vector<Variant> VariantSpace::draw(const Variant* centre, std::size_t count, Random& random) const {
  std::vector<Variant> variants;
  Walk walk(*this, &random);
  // Fewer are given where they are hard to find, but one from anywhere is worth a long search.
  const auto may_go_on = [&] {
    return walk.steps() < (variants.empty() && centre == nullptr
                               ? kStepsForAny / (selects_ ? kStepsOfLastTest : 1)
                               : kStepsOfDraw * static_cast<std::int64_t>(count));
  };
  // A walk that is stuck starts afresh in another order, with more steps.
  for (std::int64_t steps = kStepsOfDraw + std::ssize(lists_); variants.size() < count && may_go_on();) {
    std::vector<double> wanted;
    std::vector<std::size_t> changed;
    if (centre != nullptr) wanted = centre->values;
    while (centre != nullptr && (changed.empty() || !random.one_in(3))) {
      const auto parameter = static_cast<std::size_t>(random.whole(0, std::ssize(lists_) - 1));
      if (std::ranges::count(changed, parameter) > 0) break;
      const std::vector<double>& list = lists_[parameter];
      if (list.size() == 1 && count_combinations(lists_) > 1) continue;
      const std::int64_t next =
          (std::ranges::find(list, wanted[parameter]) - list.begin()) + (random.one_in(2) ? 1 : -1);
      wanted[parameter] =
          next >= 0 && next < std::ssize(list) && random.one_in(2) ? list[next] : random.pick(list);
      changed.push_back(parameter);
    }
    const std::int64_t before = walk.steps();
    Finding finding = walk.find(steps, std::move(wanted), changed);
    if (finding.variant) variants.push_back(std::move(*finding.variant));
    if (finding.is_empty && (centre == nullptr || walk.steps() == before)) break;
    if (!finding.variant && centre == nullptr) steps += steps / 4;
  }
  return variants;
}

}  // namespace fuselab
