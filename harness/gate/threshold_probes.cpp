#include "harness/gate/threshold_probes.h"

#include <ranges>

#include "harness/gate/case_series.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

// Loads, as load_of counts them.
constexpr double kLightLoad = 3e4;
constexpr double kUsualLoad = 3e5;
constexpr double kHeavyLoad = 4.5e6;
constexpr double kLoadOfAPair = 1.2e5;
constexpr double kLoadOfWeights = 1.4e6;
// What a launch costs whatever its size, as a load.
constexpr double kLoadOfALaunch = 1e4;
// More would not be run, and take long to find.
constexpr int kMostPairsOfLimits = 300;
constexpr int kSmallCases = 128;
// Both past 1024, unequal and odd.
constexpr std::array<double, 2> kWidePair{1283, 1031};

// Why a probe is wanted. Each reason has its own effort, so that none crowds another out.
enum class Reason : std::uint8_t { claimed_limit, limit, size, pair, other_number, lot };
constexpr std::array<double, 6> kEffort{8e6, 5e6, 1e7, 8e6, 2e6, 3e6};
constexpr std::array<std::size_t, 6> kFurtherBuilds{4, 4, 2, 1, 0, 0};

using Quantity = CaseSeries::Quantity;

struct Wish {
  ThresholdProbe probe;
  Case c;
  double effort = 0;
  // Most faults show past a constant, and not before it.
  bool is_past = true;
};

// The extents of the first input and output, and the length of the sums; for a field, its own value instead.
std::vector<Quantity> quantities_along(const CaseVariable& variable, CaseSeries& series) {
  std::vector<Quantity> all;
  const auto add = [&](const auto& measure) {
    all.emplace_back([=](const ResolvedCase& resolved, std::int64_t value) {
      return static_cast<double>(measure(resolved, value));
    });
  };
  if (variable.field != nullptr) add([](const ResolvedCase&, std::int64_t value) { return value; });
  if (variable.field != nullptr && variable.field->name == "kernel_size" && variable.position == 0b11)
    add([](const ResolvedCase&, std::int64_t value) { return value * value; });
  for (std::size_t at = 0; at < kMaxRank && variable.field == nullptr; ++at) {
    add([=](const ResolvedCase& resolved, std::int64_t) {
      return extent_from_last(resolved.first_output().shape, at);
    });
    add([=](const ResolvedCase& resolved, std::int64_t) {
      return extent_from_last(resolved.tensors[0].shape, at);
    });
    add([=](const ResolvedCase& resolved, std::int64_t) { return extent_from_last(resolved.c.shape, at); });
  }
  add([](const ResolvedCase& resolved, std::int64_t) { return resolved.c.op->longest_sum(resolved.c); });
  // Only those that the variable changes, and each once.
  std::set<std::pair<double, double>> seen;
  std::erase_if(all, [&](const Quantity& quantity) {
    if (series.at(2) == nullptr || series.at(12) == nullptr)
      return variable.field == nullptr || !seen.emplace().second;
    const std::pair samples{quantity(*series.at(2), 2), quantity(*series.at(12), 12)};
    return samples.first == samples.second || !seen.insert(samples).second;
  });
  return all;
}

class ThresholdSearch {
 public:
  ThresholdSearch(const Variant& variant, const Case& form, const Shape& own)
      : variant_(variant),
        form_(form),
        own_(own),
        axes_(form.op->axes(form)),
        constants_(constants_of(variant, form)) {
    form.op->shorten_sum(shortest_);
    if (!repaired(shortest_, axis_values(axes_, &Axis::vector_and_tail))) shortest_ = form;
    for (const CaseVariable& variable : variables_of(*variant.kernel, form)) add_variable(variable);
    add_limits(Reason::claimed_limit, constants_.claimed_limits, 3);
    add_limits(Reason::limit, constants_.limits, 1);
    for (Along& along : variables_) {
      for (const std::int64_t size : constants_.sizes) add_size(Reason::size, along, size);
      for (const std::int64_t number : constants_.other_numbers)
        add_size(Reason::other_number, along, number);
    }
    for (std::size_t second = axes_.size(); second-- > 1;) {
      for (std::size_t first = second; first-- > 0;) add_pairs(first, second);
    }
    add_all_axes();
    add_real_fields();
    add_small_cases();
  }

  std::vector<ThresholdProbe> choose(double share, std::set<Macros>& builds) {
    const bool may_build = macros_vary_with_probes(*variant_.kernel);
    // A kernel that is built for each shape takes many builds in any case.
    const std::size_t builds_factor = 1 + builds.size() / 40;
    std::vector<ThresholdProbe> chosen;
    std::set<std::string> ids;
    for (auto& [reason, wishes] : wishes_) {
      std::ranges::stable_sort(wishes, {},
                               [](const Wish& wish) { return wish.effort * (wish.is_past ? 1 : 8); });
      double effort = share * kEffort.at(static_cast<std::size_t>(reason));
      const std::size_t most_builds =
          builds.size() + builds_factor * kFurtherBuilds.at(static_cast<std::size_t>(reason));
      const auto take = [&](const Wish& wish) {
        if (effort <= 0 || !ids.insert(case_id(wish.c)).second) return;
        effort -= wish.effort;
        chosen.push_back(wish.probe);
      };
      std::vector<const Wish*> unbuilt;
      for (const Wish& wish : wishes) {
        !may_build || builds.contains(ordinary_macros(variant_, wish.c)) ? take(wish)
                                                                         : unbuilt.push_back(&wish);
      }
      // With few builds to spend, the largest light cases are past most constants at once.
      std::ranges::stable_sort(unbuilt, std::greater{}, [&](const Wish* wish) {
        return reason <= Reason::limit                      ? 0
               : wish->is_past && wish->effort < kUsualLoad ? wish->effort
                                                            : -wish->effort;
      });
      for (const Wish* wish : unbuilt) {
        const Macros macros = ordinary_macros(variant_, wish->c);
        if (builds.size() < most_builds && effort > 0) builds.insert(macros);
        if (builds.contains(macros)) take(*wish);
      }
    }
    return chosen;
  }

 private:
  // A variable's series from a start with room for vector loops, from a small one and from the least.
  struct Along {
    CaseVariable variable;
    std::vector<CaseSeries> series{};
    std::vector<Quantity> quantities{};
  };

  bool is_claimed(const ResolvedCase* resolved) const {
    return resolved != nullptr && !unsupported_field(*variant_.kernel, *resolved) &&
           Binding(variant_, *resolved).broken_requirement(true) == nullptr;
  }

  // The nearest extents that the variant takes, if there are any.
  std::optional<CasePoint> repaired(const Case& form, const Shape& extents) const {
    Probe probe(form, extents, own_);
    const ResolvedCase* resolved = probe.for_variant(variant_);
    if (resolved == nullptr) return std::nullopt;
    return CasePoint{
        form, resolved == probe.wanted() ? extents : axis_values(form.op->axes(resolved->c), &Axis::value)};
  }

  void add_variable(const CaseVariable& variable) {
    Case form = form_;
    // Without padding, a large filter needs few outputs to use all its taps.
    if (variable.field != nullptr && form.fields.contains("padding")) {
      form.fields.at("padding") = std::string("valid");
      if (!repaired(form, axis_values(axes_, &Axis::small))) form = form_;
    }
    Shape roomy;
    Shape small;
    for (const Axis& axis : axes_) {
      small.push_back((axis.small - 1) * axis.step + 1);
      roomy.push_back(axis.sweep >= kFullSweep ? axis.vector_and_tail : small.back());
    }
    Along& along = variables_.emplace_back(Along{variable});
    const auto add_series = [&](const Shape& extents, double load) {
      along.series.emplace_back(repaired(form, extents).value_or(CasePoint{form, extents}), variable, load);
    };
    add_series(roomy, kLightLoad);
    add_series(small, kUsualLoad);
    // A filter of one row can have any number of taps.
    if (variable.field != nullptr && variable.field->name == "kernel_size") form.op->shorten_sum(form);
    add_series(Shape(axes_.size(), 1), kHeavyLoad);
    along.quantities = quantities_along(variable, along.series.back());
  }

  void wish(Reason reason, const CasePoint& point, const ResolvedCase& resolved, bool is_past,
            bool wants_every_kind) {
    const double load = load_of(resolved);
    const InputCoverage coverage =
        load > kUsualLoad ? InputCoverage::large
        : wants_every_kind && (load <= kLightLoad || reason == Reason::claimed_limit)
            ? InputCoverage::every_kind
            : InputCoverage::one_kind;
    const double kinds = coverage == InputCoverage::every_kind ? 5 : 1;
    wishes_[reason].push_back(
        {{point.form, point.extents, coverage}, resolved.c, kinds * (load + kLoadOfALaunch), is_past});
  }

  // Moves each value away from the constant, to a multiple that the variant takes.
  Shape claimed_values(CaseSeries& series, const Shape& values) const {
    Shape claimed;
    for (const std::int64_t value : values) {
      for (const std::int64_t multiple : {1, 2, 3, 4, 8, 16, 32, 64, 128, 256}) {
        const std::int64_t moved =
            value == values.back() ? round_up(value, multiple) : value / multiple * multiple;
        if (moved > 2 * value || !is_claimed(series.at(moved))) continue;
        claimed.push_back(moved);
        break;
      }
    }
    return claimed;
  }

  Quantity excess_of(const Limit& limit) const {
    return [this, &limit](const ResolvedCase& resolved, std::int64_t) {
      try {
        return limit.excess(Binding(variant_, resolved));
      } catch (const ManifestError&) {
        // The launch reports it.
        return kNaN;
      }
    };
  }

  // A path often has two conditions, so each limit is also tried together with the `reach` that follow it.
  void add_limits(Reason reason, std::vector<Limit> limits, std::size_t reach) {
    pairs_of_limits_ = 0;
    std::erase_if(limits, [](const Limit& limit) { return !limit.mentions(&Symbol::depends_on_extents); });
    for (std::span<const Limit> rest = limits; !rest.empty(); rest = rest.subspan(1))
      add_limit(reason, rest[0], rest.subspan(1, std::min(reach, rest.size() - 1)));
  }

  void add_limit(Reason reason, const Limit& limit, std::span<const Limit> following) {
    for (Along& along : variables_) {
      for (CaseSeries& series : along.series) {
        const Shape values = claimed_values(series, series.values_around(excess_of(limit), 0));
        for (const std::int64_t value : values) {
          const bool is_swept =
              along.variable.field == nullptr && value <= axes_[along.variable.position].sweep;
          if (!is_swept)
            wish(reason, series.point_at(value), *series.at(value), value == values.back(),
                 value != values.front() || values.size() == 1);
          if (value == values.front() && values.size() > 1) continue;
          for (const Limit& next : following)
            add_second_limit(reason, series.point_at(value), along.variable, next);
        }
        // A limit of the claim is worth every start, since rounding errors need many outputs to show.
        if (!values.empty() && reason != Reason::claimed_limit) break;
      }
    }
  }

  void add_second_limit(Reason reason, const CasePoint& start, const CaseVariable& first,
                        const Limit& limit) {
    for (Along& along : variables_) {
      if (pairs_of_limits_ >= kMostPairsOfLimits) return;
      if (along.variable.overlaps(first) || along.series.back().values_around(excess_of(limit), 0).empty())
        continue;
      ++pairs_of_limits_;
      CaseSeries series(start, along.variable, kHeavyLoad);
      const Shape values = claimed_values(series, series.values_around(excess_of(limit), 0));
      for (const std::int64_t value : values) {
        if (value != values.front() || values.size() == 1)
          wish(reason, series.point_at(value), *series.at(value), false, false);
      }
    }
  }

  void add_size(Reason reason, Along& along, std::int64_t size) {
    const Axis* axis = along.variable.field == nullptr ? &axes_[along.variable.position] : nullptr;
    const bool is_innermost = axis != nullptr && axis->sweep >= kFullSweep;
    const auto add = [&](CaseSeries& series, const Quantity& quantity) {
      const Shape values = series.values_around(quantity, static_cast<double>(size));
      if (values.empty() || (axis != nullptr && values.back() <= axis->sweep * axis->step))
        return !values.empty();
      for (const std::int64_t value : claimed_values(series, values)) {
        const bool is_past = value >= values.back();
        // Another path may begin there, with faults of its own that only certain values show.
        wish(reason, series.point_at(value), *series.at(value), is_past,
             is_past && is_innermost && reason == Reason::size && &series != &along.series.back());
      }
      return true;
    };
    for (const Quantity& quantity : along.quantities) {
      for (CaseSeries& series : along.series) {
        if (add(series, quantity)) break;
      }
    }
    // Alone too, for kernels that run over the flattened tensor.
    if (is_innermost && reason == Reason::size && !along.quantities.empty())
      add(along.series.back(), along.quantities.front());
  }

  // The axis's first value past the size; 0 if there is none.
  std::int64_t value_past(std::size_t axis, std::int64_t size) {
    Along& along = variables_[axis];
    const Shape values = along.quantities.empty() ? Shape{}
                                                  : along.series.back().values_around(
                                                        along.quantities.front(), static_cast<double>(size));
    return values.empty() ? 0 : values.back();
  }

  bool wish_if_affordable(const Shape& extents, double most_work) {
    for (const Case& form : {shortest_, form_}) {
      const auto is_affordable = [&](const std::optional<Case>& c) {
        return c && multiply_adds(*c) <= most_work && load_of(ResolvedCase(*c)) <= 3 * most_work;
      };
      std::optional<Case> c = resized(form, extents);
      if (!is_affordable(c)) continue;
      std::optional<CasePoint> point = CasePoint{form, extents};
      if (const ResolvedCase wanted(*c); !is_claimed(&wanted)) {
        // A repair tries hundreds of cases, so one that was in vain is not repeated for extents close by.
        Shape octaves(extents.size());
        std::ranges::transform(extents, octaves.begin(),
                               [](std::int64_t extent) { return std::ilogb(extent); });
        const std::tuple neighbourhood{form == form_, most_work, octaves};
        if (repaired_in_vain_.contains(neighbourhood)) continue;
        point = repaired(form, extents);
        c = point ? resized(form, point->extents) : std::nullopt;
        if (!is_affordable(c)) {
          repaired_in_vain_.insert(neighbourhood);
          continue;
        }
      }
      wish(Reason::pair, *point, ResolvedCase(*c), true, false);
      return true;
    }
    return false;
  }

  // A pair that is past two sizes is past all smaller ones too, so only the largest affordable ones are
  // tried.
  void add_pairs(std::size_t first, std::size_t second) {
    std::vector<std::array<std::int64_t, 2>> tried;
    const auto with = [&](std::int64_t one, std::int64_t other) {
      Shape extents(axes_.size(), 1);
      extents[first] = one;
      extents[second] = other;
      return extents;
    };
    const auto add = [&](std::int64_t one, std::int64_t other, double most_work) {
      const auto covers = [&](const auto& pair) { return pair[0] >= one && pair[1] >= other; };
      if (std::ranges::any_of(tried, covers) || one <= 1 || other <= 1) return;
      if (wish_if_affordable(with(one, other), most_work)) tried.push_back({one, other});
    };
    // The last two axes of a product span its weights, which kernels cut into panels to fit a cache.
    const std::optional<Case> narrow = resized(form_, with(1, 1));
    const std::optional<Case> wide = resized(form_, with(64, 64));
    const bool spans_weights =
        first + 2 == axes_.size() && narrow && wide && form_.op->terms(*wide) > 8 * form_.op->terms(*narrow);
    for (int step = 0; tried.empty() && step < 16; ++step) {
      const auto past = [&](std::size_t axis, double size) {
        return value_past(axis, std::llround(size * std::pow(0.8, step)) - 1);
      };
      add(past(first, kWidePair[0]), past(second, kWidePair[1]),
          spans_weights ? kLoadOfWeights : kLoadOfAPair / 2);
    }
    for (const std::int64_t one : std::views::reverse(constants_.sizes)) {
      for (auto other = constants_.sizes.rbegin();
           other != constants_.sizes.rend() && *other > axes_[second].sweep; ++other) {
        if (one > axes_[first].sweep && static_cast<double>(one * *other) < kHeavyLoad)
          add(value_past(first, one), value_past(second, *other),
              spans_weights ? kHeavyLoad : 2 * kUsualLoad);
      }
    }
  }

  void add_all_axes() {
    for (auto size = constants_.sizes.rbegin(); size != constants_.sizes.rend() && axes_.size() > 2; ++size) {
      Shape extents;
      for (std::size_t axis = 0; axis < axes_.size(); ++axis)
        extents.push_back(axis == 0 && axes_.size() > 3 ? 1
                                                        : std::max<std::int64_t>(1, value_past(axis, *size)));
      if (wish_if_affordable(extents, kUsualLoad)) return;
    }
  }

  // In a tiny image every window meets several borders, and each mix of fields makes other ones meet.
  void add_small_cases() {
    Random random(hash_number(case_id(form_), 0));
    const auto draw = [&] { return static_cast<std::int64_t>(random.magnitude(1, 11)); };
    for (int count = 0; count < kSmallCases && variables_.size() > axes_.size() + 1; ++count) {
      CasePoint point{form_, Shape(axes_.size())};
      std::ranges::generate(point.extents, draw);
      point.extents.front() = random.whole(1, 2);
      std::optional<ResolvedCase> last;
      for (const Along& along : std::span(variables_).subspan(axes_.size())) {
        CaseSeries series(point, along.variable, kLightLoad);
        const std::int64_t value = draw();
        if (random.one_in(3) || !is_claimed(series.at(value))) continue;
        point = series.point_at(value);
        last.emplace(*series.at(value));
      }
      if (last) wish(Reason::lot, point, *last, true, false);
    }
  }

  // Such as an epsilon. It stays between the values that the operator lists, which are known to make sense.
  void add_real_fields() {
    for (const Field& field : form_.op->info().fields) {
      std::vector<double> listed(field.values.size());
      std::ranges::transform(field.values, listed.begin(), field_number);
      const auto is_real = [](const FieldValue& value) { return std::holds_alternative<double>(value); };
      if (std::ranges::none_of(field.values, is_real) ||
          variant_.kernel->supports.fields.contains(field.name))
        continue;
      const Range range{std::ranges::min(listed), std::ranges::max(listed)};
      for (const double constant : constants_.values) {
        for (const double value : {constant * 0.96875, constant, constant * 1.03125}) {
          Case form = form_;
          form.fields.at(field.name) = value;
          const std::optional<CasePoint> point =
              range.holds(value) ? repaired(form, axis_values(axes_, &Axis::vector_and_tail)) : std::nullopt;
          if (point)
            wish(Reason::size, *point, ResolvedCase(resized(form, point->extents).value()), true, false);
        }
      }
    }
  }

  const Variant& variant_;
  const Case& form_;
  // With the shortest sums that the variant takes.
  Case shortest_ = form_;
  const Shape& own_;
  std::vector<Axis> axes_;
  KernelConstants constants_;
  // The axes come first.
  std::vector<Along> variables_;
  std::map<Reason, std::vector<Wish>> wishes_;
  int pairs_of_limits_ = 0;
  std::set<std::tuple<bool, double, Shape>> repaired_in_vain_;
};

}  // namespace

std::vector<ThresholdProbe> threshold_probes(const Variant& variant, const Case& form, const Shape& own,
                                             double share, std::set<Macros>& builds) {
  if (!variant.kernel->supports.shapes.empty()) return {};
  return ThresholdSearch(variant, form, own).choose(share, builds);
}

Macros ordinary_macros(const Variant& variant, const Case& c) {
  QuantizationFit fit(c, InputKind::ordinary, true);
  const ResolvedCase* resolved = fit.for_variant(variant);
  return resolved != nullptr ? macros_for(Binding(variant, *resolved)) : Macros{};
}

}  // namespace fuselab
