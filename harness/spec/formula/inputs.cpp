#include "harness/spec/formula/inputs.h"

#include "harness/spec/formula/extents.h"
#include "harness/spec/formula/rows.h"

namespace fuselab {
namespace {

// Products of several such values stay normal in any order of their factors.
constexpr double kLeastFloat = 0x1p-24;
constexpr double kLeastHalf = 0x1p-4;
// The terms of a long sum of one sign stay normal in half.
constexpr double kLeastWeight = 0x1p-9;
// Past this, the bound of a step such as sin(position * angle) says little.
constexpr double kOrdinaryInteger = 256;
// Further down, the bound of exp(x - maximum) is as wide as its value.
constexpr double kLowestRow = -0x1p20;

// The inputs that a term multiplies.
void add_factors(const Term& term, std::size_t inputs, std::vector<std::size_t>& factors) {
  if (term.operation == &kElement) {
    if (term.operands[0].symbol.index < inputs) factors.push_back(term.operands[0].symbol.index);
  } else if (term.operation != nullptr) {
    const bool is_choice = term.operation->form == Operation::Form::conditional;
    for (std::size_t operand = is_choice ? 1 : 0; operand < term.operands.size(); ++operand)
      add_factors(term.operands[operand], inputs, factors);
  }
}

class InputDrawer {
 public:
  InputDrawer(std::size_t input, const TensorSpec& spec, const Domain& domain, double spread, Draw& draw)
      : input_(input), type_(spec.dtype), range_(domain.drawn_range(type_)), domain_(domain), draw_(draw) {
    const Range stated = draw.range(input);
    // What the case or the kernel allows comes first, unless the operator forbids it.
    const Range both = Domain{stated.within(range_)}.drawn_range(type_);
    range_ = both.low <= both.high ? both : domain.is_given ? range_ : Domain{stated}.drawn_range(type_);
    allows_infinity_ = is_float(type_) && domain.is_given && stated == Range{};
    const double reach = std::max(-range_.low, range_.high);
    const double least = draw.precision().half_arithmetic ? std::min(kLeastHalf, spread / 8) : kLeastFloat;
    values_ = {.spread = std::min(spread, reach),
               .least = std::min(std::max(domain.least, least), reach),
               .most = reach,
               .sign = range_.low >= 0    ? Sign::positive
                       : range_.high <= 0 ? Sign::negative
                                          : Sign::any,
               .nonzero = domain.least > 0};
    if (!is_float(type_) && draw.kind() != InputKind::wide && !domain.is_given)
      range_ = nearest_part(range_, kOrdinaryInteger);
    // A sum keeps growing only if the nibbles among its factors have one sign too.
    if (draw.kind() == InputKind::one_sign && range_.low < 0 && range_.high >= 1) range_.low = 0;
  }

  // Each sum takes this many of its elements.
  void allow_sparse(double terms) { values_.terms = static_cast<std::int64_t>(terms); }

  // Only where nothing but the end of the search has limited the range.
  void allow_lowest_rows() {
    if (!domain_.is_given && draw_.range(input_) == Range{} && range_.low <= -0x1p16)
      range_.low = std::max(kLowestRow, -draw_.magnitudes(type_).high);
  }

  Tensor draw(const TensorSpec& spec, const Rows& rows, bool has_pattern) {
    Tensor tensor = has_pattern ? Tensor(type_, spec.size()) : draw_.tensor(input_, spec, values_);
    const RowPattern pattern(rows, range_, type_, draw_);
    for (std::int64_t index = 0; index < tensor.size(); ++index) {
      const double value = has_pattern ? normal(pattern.value_at(index)) : tensor[index];
      if (has_pattern || !holds(value)) tensor.set(index, holds(value) ? value : replacement());
    }
    for (const double end : {domain_.range.low, domain_.range.high}) {
      for (std::int64_t index = 0; index < tensor.size() && allows_infinity_ && std::isinf(end); ++index) {
        if (pattern.is_masked(index)) tensor.set(index, end);
      }
    }
    return tensor;
  }

 private:
  // The part of a range that is within `reach` of its value nearest to zero.
  static Range nearest_part(Range range, double reach) {
    const double start = std::clamp(0.0, range.low, range.high);
    return range.within({start - reach, start + reach});
  }

  bool holds(double value) const { return range_.holds(value) && (value != 0 || !values_.nonzero); }

  double normal(double value) const {
    const double least = std::max(values_.least, traits(type_).least_normal);
    return nearest(
        value == 0 || !is_float(type_) ? value : std::copysign(std::max(std::abs(value), least), value),
        type_);
  }

  double replacement() {
    Random& random = draw_.random();
    const bool is_small = draw_.kind() == InputKind::small_integers;
    const bool is_ordinary = is_float(type_) && draw_.kind() != InputKind::wide;
    const Range part = is_small      ? nearest_part(range_, 8)
                       : is_ordinary ? nearest_part(range_, values_.spread)
                                     : range_;
    const bool is_whole = !is_float(type_) || (is_small && std::ceil(part.low) <= part.high);
    double value = range_.high;
    for (int attempt = 0; attempt < 16 && (attempt == 0 || !holds(value)); ++attempt) {
      value = random.uniform(part.low, part.high);
      if (is_whole) value = std::floor(random.uniform(std::ceil(part.low), std::floor(part.high) + 1));
      if (!is_small && !is_ordinary && random.one_in(8)) value = random.one_in(2) ? part.low : part.high;
      value = normal(value);
    }
    return value;
  }

  std::size_t input_;
  DType type_;
  Range range_;
  const Domain& domain_;
  Draw& draw_;
  Values values_;
  bool allows_infinity_ = false;
};

}  // namespace

FormulaInputs::FormulaInputs(const Definition& definition)
    : definition_(definition),
      search_(definition),
      reduced_(reduced_dimensions(definition)),
      is_factor_(definition.tensors.size()),
      is_weight_(is_factor_) {
  const std::vector<TensorName>& tensors = definition.info.tensors;
  const std::size_t inputs = tensors.size() - std::ranges::count(tensors, Role::output, &TensorName::role);
  for (const Statement& statement : definition.statements) {
    for_each_term(statement.value, [&](const Term& term) {
      takes_maximum_ |= term.operation == &kMaxOver;
      std::vector<std::size_t> factors;
      if (term.operation == &kSum) add_factors(term.operands[2], inputs, factors);
      std::erase_if(factors, [&](std::size_t input) {
        return !is_float(definition.tensors[input].dtype.value_or(DType::f32));
      });
      if (factors.empty() || std::ranges::min(factors) == std::ranges::max(factors)) return;
      for (const std::size_t input : factors) is_factor_[input] = true;
      is_weight_[std::ranges::max(factors)] = true;
    });
  }
}

Inputs FormulaInputs::draw(const Case& c, Draw& draw) const {
  const std::vector<TensorSpec> specs = c.op->tensors(c);
  const std::vector<Domain> domains = search_.domains(c, draw.precision());
  Inputs inputs;
  for (std::size_t input = 0; input < domains.size(); ++input) {
    const TensorSpec& spec = specs[input];
    const TensorName& name = c.op->info().tensors[input];
    if (!spec.present()) {
      inputs.emplace_back(spec.dtype, 0);
      continue;
    }
    const Rows rows(spec.shape, reduced_[input]);
    const double length = std::min(static_cast<double>(rows.length()), longest_reduction(definition_, c));
    const double weight = draw.kind() == InputKind::one_sign ? std::max(3 / length, kLeastWeight)
                                                             : 2 * draw.spread() / 3 / std::sqrt(length);
    const double spread = is_weight_[input] ? weight : is_factor_[input] ? 2 : draw.spread();
    const bool has_sparse_rows = draw.kind() == InputKind::sparse && !is_factor_[input] && length > kLongSum;
    const bool has_pattern = (is_row_pattern(draw.kind()) || has_sparse_rows) && name.role == Role::input &&
                             reduced_[input].any() && is_float(spec.dtype) && !domains[input].is_given;
    InputDrawer drawer(input, spec, domains[input], spread, draw);
    if (is_factor_[input] && !is_weight_[input]) drawer.allow_sparse(length);
    if (has_pattern && takes_maximum_ && draw.kind() == InputKind::negative_rows) drawer.allow_lowest_rows();
    inputs.push_back(drawer.draw(spec, rows, has_pattern));
  }
  return inputs;
}

}  // namespace fuselab
