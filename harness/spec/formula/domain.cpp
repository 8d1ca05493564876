#include "harness/spec/formula/domain.h"

#include <utility>

#include <fmt/format.h>

#include "harness/spec/formula/evaluation.h"
#include "harness/spec/formula/extents.h"
#include "harness/spec/ids.h"
#include "harness/support/errors.h"

namespace fuselab {
namespace {

constexpr std::array kReaches{0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0, 256.0, 2048.0, 0x1p16};
constexpr std::array kLeastMagnitudes{1.0, 0.25, 0x1p-4, 0x1p-10, 0x1p-24, 0.0};
constexpr std::int64_t kTrialOutputs = 200;
constexpr std::int64_t kLeastDraws = 8;
constexpr double kMostTrialWork = 2e4;
// Some elements are undefined by chance, as where two values cancel in a divisor.
constexpr double kShareByChance = 0.02;
// Room for other orders of the steps, and for sums that are longer than the small case's.
constexpr double kUsualHeadroom = 4;
constexpr double kLongSumHeadroom = 256;

// Many values lie at or near the ends, where overflow comes first.
double trial_value(const Domain& domain, DType type, Random& random) {
  const Range range = domain.drawn_range(type);
  if (domain.least == 0 && range.holds(0) && random.one_in(8)) return 0;
  const double end = random.one_in(2) ? range.low : range.high;
  const double least = std::max(domain.least, 0x1p-12);
  const double value = random.one_in(12)   ? end
                       : random.one_in(12) ? std::copysign(least, end)
                       : random.one_in(2) || std::abs(end) < least
                           ? end * random.uniform(0.875, 1)
                           : std::copysign(random.magnitude(least, std::abs(end)), end);
  return std::clamp(std::copysign(std::max(std::abs(value), domain.least), value), range.low, range.high);
}

Case small_case(const Case& c) {
  Case bare = c;
  bare.in_place = bare.strided = false;
  bare.spacing.clear();
  bare.inputs.clear();
  bare.range.reset();
  bare.tolerance.reset();
  const Shape extents = axis_values(c.op->axes(c), &Axis::small);
  Case small = resized(bare, extents).value_or(bare);
  if (multiply_adds(small) <= kMostTrialWork) return small;
  // A probe's stride or filter can be in the thousands, and each would get a long search of its own.
  for (const Field& field : c.op->info().fields) {
    auto* const value = std::get_if<std::int64_t>(&bare.fields.at(field.name));
    if (value == nullptr || field.values.empty()) continue;
    *value = std::min<std::int64_t>(
        *value, std::llround(field_number(std::ranges::max(field.values, {}, field_number))));
  }
  return resized(bare, extents).value_or(small);
}

}  // namespace

Range Domain::drawn_range(DType type) const {
  const Range of_type{traits(type).lowest, traits(type).highest};
  const Range finite = Range{std::isinf(range.low) ? std::min(range.high, 0.0) - 0x1p16 : range.low,
                             std::isinf(range.high) ? std::max(range.low, 0.0) + 0x1p16 : range.high}
                           .within(of_type);
  return is_float(type) ? finite : Range{std::ceil(finite.low), std::floor(finite.high)};
}

class DomainSearch::Trials {
 public:
  Trials(const DomainSearch& search, const Case& c, const Precision& precision, double headroom)
      : definition_(search.definition_),
        case_(c),
        tensors_(c.op->tensors(c)),
        arithmetic_(precision),
        headroom_(headroom) {
    for (std::size_t input = 0; input < c.op->input_count(); ++input) {
      domains_.push_back(
          search.given_domain(c, tensors_, input).value_or(Domain{{-kReaches.back(), kReaches.back()}}));
      if (tensors_[input].present() && !domains_.back().is_given) open_.push_back(input);
    }
  }

  std::vector<Domain> search() {
    if (open_.empty() || unbounded_share() <= kShareByChance / 4) return domains_;
    find_start();
    // Nothing can be learnt where hardly any element has a bound, and the case will be called unchecked.
    if (allowed_ > 0.9) return domains_;
    for (const double reach : kReaches) {
      widen([&](Domain& domain) {
        domain.range.high = std::max(domain.range.high, reach < domain.least ? -kInfinity : reach);
      });
      widen([&](Domain& domain) {
        domain.range.low = std::min(domain.range.low, reach < domain.least ? kInfinity : -reach);
      });
      if (reach != 2) continue;
      for (const double least : kLeastMagnitudes) {
        widen([&](Domain& domain) {
          domain.least = std::min(domain.least, least);
          domain.range = {std::min(domain.range.low, least), std::max(domain.range.high, -least)};
        });
      }
    }
    return domains_;
  }

 private:
  double unbounded_share() const {
    const std::int64_t outputs = tensors_[domains_.size()].size();
    const auto affordable = static_cast<std::int64_t>(kMostTrialWork / multiply_adds(case_));
    const std::int64_t draws = std::clamp<std::int64_t>(std::max(kTrialOutputs / outputs, kLeastDraws), 1,
                                                        std::max<std::int64_t>(2, affordable));
    Random random(0);
    double shares = 0;
    for (std::int64_t draw = 0; draw < draws; ++draw) {
      Inputs inputs;
      for (std::size_t input = 0; input < domains_.size(); ++input) {
        Tensor& tensor = inputs.emplace_back(tensors_[input].dtype, tensors_[input].size());
        // Its own stream keeps a tensor's values as they were when another's domain changes.
        Random own(random.bits());
        for (std::int64_t index = 0; index < tensor.size(); ++index)
          tensor.set(index, trial_value(domains_[input], tensor.dtype, own));
      }
      double share = 0;
      for (const Expected& expected : evaluate_formula(definition_, case_, inputs, arithmetic_, headroom_)) {
        share = std::max(share, static_cast<double>(std::ranges::count(expected.bound, kInfinity)) /
                                    static_cast<double>(std::max<std::int64_t>(1, expected.size())));
      }
      shares += share;
    }
    return shares / static_cast<double>(draws);
  }

  std::vector<Domain> starts(std::size_t input) const {
    if (!is_float(tensors_[input].dtype)) return {{{1, 2}, 1}, {{0, 1}}};
    return {{{0.25, 0.5}, 0.25},
            {{1.25, 2}, 1.25},
            {{-0.5, -0.25}, 0.25},
            {{-2, -1.25}, 1.25},
            {{0x1p-6, 0x1p-4}, 0x1p-6}};
  }

  // One tensor changes at a time, and a second round lets the earlier ones follow the later.
  void find_start() {
    for (const std::size_t input : open_) domains_[input] = starts(input).front();
    double best = unbounded_share();
    for (int round = 0; round < 2; ++round) {
      for (const std::size_t input : open_) {
        for (const Domain& start : best > 0 ? starts(input) : std::vector<Domain>{}) {
          const Domain before = std::exchange(domains_[input], start);
          const double share = unbounded_share();
          if (share >= best) domains_[input] = before;
          best = std::min(best, share);
        }
      }
    }
    allowed_ = best + kShareByChance;
  }

  bool try_change(const std::vector<std::size_t>& inputs, const std::function<void(Domain&)>& change) {
    const std::vector<Domain> before = domains_;
    bool differs = false;
    for (const std::size_t input : inputs) {
      change(domains_[input]);
      const DType type = tensors_[input].dtype;
      if (!is_float(type)) domains_[input].least = std::ceil(domains_[input].least);
      differs |= domains_[input].drawn_range(type) != before[input].drawn_range(type) ||
                 domains_[input].least != before[input].least;
    }
    if (!differs || unbounded_share() <= allowed_) return true;
    domains_ = before;
    return false;
  }

  // All tensors together, or else each that can.
  void widen(const std::function<void(Domain&)>& change) {
    if (try_change(open_, change) || open_.size() == 1) return;
    for (const std::size_t input : open_) try_change({input}, change);
  }

  const Definition& definition_;
  const Case& case_;
  std::vector<TensorSpec> tensors_;
  Arithmetic arithmetic_;
  double headroom_;
  std::vector<Domain> domains_;
  // The inputs whose domains are sought.
  std::vector<std::size_t> open_;
  double allowed_ = 0;
};

DomainSearch::DomainSearch(const Definition& definition) : definition_(definition) {
  for (const Statement& statement : definition.statements) {
    for_each_term(statement.value, [&](const Term& term) {
      for (std::size_t operand = 1; term.operation == &kElement && operand < term.operands.size();
           ++operand) {
        if (const Term& index = term.operands[operand]; index.operation == &kElement)
          indexed_.emplace(index.operands[0].symbol.index,
                           std::pair(term.operands[0].symbol.index, operand - 1));
      }
    });
  }
}

std::optional<Domain> DomainSearch::given_domain(const Case& c, const std::vector<TensorSpec>& tensors,
                                                 std::size_t input) const {
  const Variables variables(c);
  const std::vector<Expression>& ends = definition_.tensors[input].range;
  if (!ends.empty()) {
    const Domain stated{{variables.evaluate(ends[0]), variables.evaluate(ends[1])}, 0, true};
    const Range drawn = stated.drawn_range(tensors[input].dtype);
    if (drawn.low <= drawn.high || !tensors[input].present()) return stated;
    throw FormulaError(fmt::format("{}: from {} to {} there is no {} value, in the case {}", ends[0].place(),
                                   stated.range.low, stated.range.high, traits(tensors[input].dtype).name,
                                   case_id(c)));
  }
  std::optional<Domain> indices;
  for (auto [use, end] = indexed_.equal_range(input); use != end && !is_float(tensors[input].dtype); ++use) {
    const auto [array, dimension] = use->second;
    if (array < tensors.size() && !tensors[array].present()) continue;
    const double extent = array < tensors.size()
                              ? static_cast<double>(tensors[array].shape[dimension])
                              : variables.evaluate(definition_.statement_of(array).loops[dimension].extent);
    indices = {Range{0, extent - 1}.within(indices ? indices->range : Range{}), 0, true};
  }
  return indices;
}

std::vector<Domain> DomainSearch::domains(const Case& c, const Precision& precision) const {
  const Case small = small_case(c);
  const double headroom = longest_reduction(definition_, c) > 4 * longest_reduction(definition_, small)
                              ? kLongSumHeadroom
                              : kUsualHeadroom;
  const bool in_half = precision.half_arithmetic || precision.half_sums;
  const std::string key = fmt::format("{} {} {}", case_id(small), headroom, in_half);
  std::vector<Domain> all;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = found_.find(key); found != found_.end()) all = found->second;
  }
  if (all.empty()) {
    all = Trials(*this, small, {.half_arithmetic = in_half}, headroom).search();
    const std::scoped_lock lock(mutex_);
    found_.emplace(key, all);
  }
  const std::vector<TensorSpec> tensors = c.op->tensors(c);
  for (std::size_t input = 0; input < all.size(); ++input)
    all[input] = given_domain(c, tensors, input).value_or(all[input]);
  return all;
}

}  // namespace fuselab
