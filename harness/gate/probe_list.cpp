#include "harness/gate/probe_list.h"

#include "harness/gate/activation_constants.h"
#include "harness/gate/claims.h"
#include "harness/gate/threshold_probes.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

constexpr int kCombinations = 32;
constexpr std::int64_t kLongestSum = 70001;
// Outputs along an axis of which some lie clear of the padding of a 7x7 filter.
constexpr std::int64_t kPastBorders = 8;
// Products with more work than this get one kind of input, unless their sums are long.
constexpr double kLightProduct = 5e4;
// Every form meets this many of the kernel's largest constants, from these.
constexpr std::size_t kLongSizes = 3;
constexpr Range kLongSizeRange{257, 1 << 15};

// For the limits that no constant shows, such as those of a narrow type; 4100 also makes a long sum.
const std::map<std::int64_t, InputCoverage>& further_sizes(const Axis& axis) {
  static const std::map<std::int64_t, InputCoverage> innermost{{64, InputCoverage::one_kind},
                                                               {65, InputCoverage::every_kind},
                                                               {257, InputCoverage::one_kind},
                                                               {1031, InputCoverage::one_kind},
                                                               {4100, InputCoverage::every_kind}};
  static const std::map<std::int64_t, InputCoverage> outer{
      {16, InputCoverage::one_kind}, {33, InputCoverage::every_kind}, {259, InputCoverage::one_kind}};
  return axis.sweep >= kFullSweep ? innermost : outer;
}

std::vector<Axis> axes_of(const Case& c) { return c.op->axes(c); }

// A form, and the axes of the case that it was before a field changed.
struct ProbeBase {
  Case c;
  std::vector<Axis> axes;
};

std::optional<Case> with_vector_and_tail(const ProbeBase& form) {
  return resized(form.c, axis_values(form.axes, &Axis::vector_and_tail));
}

// With the case's own extents where the axes are the same, since repairs fall back on them.
ProbeBase other_form(const ProbeBase& base, const Case& c) {
  ProbeBase form{c, axes_of(c)};
  for (std::size_t axis = 0; axis < form.axes.size() && form.axes.size() == base.axes.size(); ++axis)
    form.axes[axis].value = base.axes[axis].value;
  return form;
}

// Fields such as the layout decide what the axes are, so these come from the changed case.
std::optional<ProbeBase> with_field(ProbeBase form, const Field& field, const FieldValue& value) {
  form.c.fields.at(field.name) = value;
  const std::optional<Case> canonical = with_vector_and_tail(form);
  if (!canonical) return std::nullopt;
  return other_form(form, *canonical);
}

class ProbeLister {
 public:
  ProbeLister(const Manifest& kernel, const std::vector<Variant>& variants)
      : kernel_(kernel), variants_(variants) {}

  void add_case(const Case& c) {
    const ProbeBase own{probe_form(c), axes_of(c)};
    if (unsupported_field(kernel_, ResolvedCase(c))) return;
    // Cases that differ only in their extents or their scales have the same probes.
    const std::optional<Case> vector_and_tail = with_vector_and_tail(own);
    if (!vector_and_tail || !bases_.insert(base_id(*vector_and_tail)).second) return;
    ProbeBase base{*vector_and_tail, own.axes};
    const KernelConstants constants = constants_of(kernel_, base.c);
    base.c.edge_values = constants.values;
    stated_activation_ = c.activation;
    is_built_for_each_shape_ =
        macros_vary_ && macros_at(base, &Axis::small) != macros_at(base, &Axis::vector_and_tail);
    long_sizes_.clear();
    for (auto size = constants.sizes.rbegin(); size != constants.sizes.rend() && !is_built_for_each_shape_;
         ++size) {
      if (kLongSizeRange.holds(static_cast<double>(*size)) && long_sizes_.size() < kLongSizes)
        long_sizes_.push_back(*size);
    }
    random_ = Random(hash_number(case_id(base.c), 0));

    // Another layout or per-channel weights mean other code, which needs all the sizes again.
    std::vector<ProbeBase> swept{base};
    if (const Field* layout = c.op->find_field("layout")) {
      for (const FieldValue& value : values_of(kernel_, *layout, base.c)) {
        if (std::optional<ProbeBase> other = with_field(base, *layout, value); other && !(other->c == base.c))
          swept.push_back(*other);
      }
    }
    for (const ProbeBase& form : swept) {
      add_sizes(form);
      add_fields(form);
      add_usual_forms(form);
      add_long_sum(form);
      add_stated_extents(form);
      add_large(form);
    }
    add_memory_forms(base);
    const std::vector<Case> others = other_forms(kernel_, base.c);
    add_other_forms(base, others);
    for (int count = 0; count < kCombinations; ++count) add_combination(base, others);
    for (const Variant& variant : variants_) add_thresholds(swept, variant);
    for (const Activation& activation : other_activations(kernel_, own.c, constants))
      add_activation(swept, others, activation);
  }

  std::vector<ProbeEntry> finish() {
    std::vector<ProbeEntry> sorted;
    sorted.reserve(entries_.size());
    for (auto& [order, entry] : entries_) sorted.push_back(std::move(entry));
    return sorted;
  }

 private:
  // Probes choose their own scales, and fall back on the case's only where `requires` refuses those.
  std::string base_id(const Case& c) const {
    Case open = c;
    open.quantization.clear();
    const Variant variant = first_variant(kernel_);
    Probe probe(open, axis_values(axes_of(c), &Axis::value), {});
    const ResolvedCase* claimed = c.quantization.empty() ? nullptr : probe.for_variant(variant);
    const bool takes_any = claimed != nullptr &&
                           QuantizationFit(claimed->c, InputKind::ordinary).for_variant(variant) != nullptr;
    return case_id(takes_any ? open : c);
  }

  Macros macros_at(const ProbeBase& form, std::int64_t Axis::* size) const {
    const Variant variant = first_variant(kernel_);
    Probe probe(form.c, axis_values(form.axes, size), axis_values(form.axes, &Axis::value));
    const ResolvedCase* resolved = probe.for_variant(variant);
    return resolved != nullptr ? ordinary_macros(variant, resolved->c) : Macros{};
  }

  void add(const ProbeBase& form, const Shape& extents, const Variant* only_for = nullptr,
           InputCoverage coverage = InputCoverage::every_kind) {
    Probe probe(form.c, extents, axis_values(form.axes, &Axis::value));
    const ResolvedCase* resolved = probe.wanted();
    if (resolved == nullptr || unsupported_field(kernel_, *resolved)) return;
    if (const std::int64_t terms = form.c.op->terms(resolved->c); terms >= 16 && terms <= kShortSum &&
                                                                  only_for == nullptr &&
                                                                  multiply_adds(resolved->c) > kLightProduct)
      coverage = std::max(coverage, InputCoverage::one_kind);
    const std::tuple order{form.c.activation != stated_activation_, multiply_adds(resolved->c),
                           case_id(resolved->c)};
    const auto [entry, is_new] = entries_.try_emplace(order, ProbeEntry{std::move(probe), {}, coverage});
    entry->second.coverage = std::min(entry->second.coverage, coverage);
    std::set<Variant>& variants = entry->second.only_for;
    if (only_for == nullptr) variants.clear();
    if (only_for != nullptr && (is_new || !variants.empty())) variants.insert(*only_for);
  }

  // Sets one axis, and brings the others down until the probe is affordable.
  void add_with(const ProbeBase& form, Shape extents, std::size_t axis, std::int64_t value,
                const Variant* only_for = nullptr, InputCoverage coverage = InputCoverage::every_kind) {
    extents[axis] = value;
    for (std::optional<Case> c = resized(form.c, extents); c && multiply_adds(*c) > kMostProbeWork;
         c = resized(form.c, extents)) {
      extents[axis] = 1;
      std::int64_t& largest = *std::ranges::max_element(extents);
      if (largest == 1 && multiply_adds(*c) > 8 * kMostProbeWork) return;
      const bool reduced = largest > 1;
      largest = std::max<std::int64_t>(1, largest / 2);
      extents[axis] = value;
      if (!reduced) break;
    }
    add(form, extents, only_for, coverage);
  }

  Shape mixed_extents(const ProbeBase& form) {
    Shape extents;
    for (const Axis& axis : form.axes)
      extents.push_back(random_.one_in(3) ? axis.vector_and_tail : axis.small);
    return extents;
  }

  void add_any_size(const ProbeBase& form, InputCoverage coverage) {
    // Drawn by the form alone, so that the cases of a probe group come to the same probes.
    const std::optional<Case> vector_and_tail = with_vector_and_tail(form);
    Random random(hash_number(vector_and_tail ? case_id(*vector_and_tail) : "", 0));
    Shape extents;
    for (const Axis& axis : form.axes)
      extents.push_back(random.whole(1, std::max(axis.vector_and_tail, axis.sweep / 2) + axis.step));
    add_with(form, extents, extents.size() - 1, extents.back(), nullptr, coverage);
  }

  // A path for one form may go wrong only after its first block, or only away from the borders.
  void add_extended(const ProbeBase& form) {
    const bool has_borders = form.c.op->find_field("padding") != nullptr;
    Shape extents;
    for (const Axis& axis : form.axes) {
      extents.push_back(axis.sweep >= kFullSweep           ? axis.vector_and_tail
                        : axis.extended > 0 && has_borders ? kPastBorders * axis.step
                                                           : axis.small);
    }
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (const Axis& swept = form.axes[axis]; swept.extended > 0)
        add_with(form, extents, axis, swept.extended * swept.step, nullptr, InputCoverage::one_kind);
    }
  }

  // Vector loops with a tail, whole vectors only, a tail only, a size drawn by lot, and long axes.
  void add_a_few_sizes(const ProbeBase& form) {
    Shape vector_and_tail = axis_values(form.axes, &Axis::vector_and_tail);
    add_with(form, vector_and_tail, vector_and_tail.size() - 1, vector_and_tail.back());
    for (std::size_t axis = 0; axis < vector_and_tail.size(); ++axis) {
      if (form.axes[axis].sweep >= kFullSweep) vector_and_tail[axis] = 32;
    }
    add_with(form, vector_and_tail, vector_and_tail.size() - 1, vector_and_tail.back(), nullptr,
             InputCoverage::one_kind);
    add(form, axis_values(form.axes, &Axis::small));
    add_any_size(form, InputCoverage::one_kind);
    add_extended(form);
  }

  // A limit may hold for one form alone, such as that of a table for a broadcast operand.
  void add_long_sizes(const ProbeBase& form) {
    // Two rows tell a broadcast operand from a whole one.
    Shape extents(form.axes.size(), 1);
    std::fill(extents.end() - std::min<std::ptrdiff_t>(2, std::ssize(extents)), extents.end(), 2);
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      for (const std::int64_t size : form.axes[axis].sweep >= kFullSweep ? long_sizes_ : Shape{}) {
        for (const std::int64_t value : {size, size + 1})
          add_with(form, extents, axis, value, nullptr, InputCoverage::one_kind);
      }
    }
  }

  void add_sizes(const ProbeBase& form) {
    const Shape small = axis_values(form.axes, &Axis::small);
    for (std::size_t axis = 0; axis < form.axes.size(); ++axis) {
      const Axis& swept = form.axes[axis];
      for (std::int64_t value = 1; value <= swept.sweep * swept.step; ++value) {
        add_with(form, mixed_extents(form), axis, value);
        if (swept.sweep >= kFullSweep)
          add_with(form, Shape(small.size(), 1), axis, value, nullptr, InputCoverage::one_kind);
      }
      for (const auto& [value, coverage] : further_sizes(swept)) {
        add_with(form, small, axis, value * swept.step, nullptr, coverage);
        // Alone too, for kernels that run over the flattened tensor.
        if (swept.sweep >= kFullSweep && value < 256)
          add_with(form, Shape(small.size(), 1), axis, value * swept.step, nullptr, InputCoverage::one_kind);
      }
    }
    Shape ample = axis_values(form.axes, &Axis::vector_and_tail);
    for (std::size_t axis = 1; axis < ample.size(); ++axis) ample[axis] = 2 * ample[axis] - 1;
    add_with(form, ample, ample.size() - 1, ample.back());
    for (const Variant& variant : variants_) add_tiles(form, variant);
  }

  void add_tiles(const ProbeBase& form, const Variant& variant) {
    const Shape small = axis_values(form.axes, &Axis::small);
    for (const std::int64_t tile : tile_sizes(variant, form.c)) {
      for (std::size_t axis = 0; axis < small.size(); ++axis) {
        const Axis& swept = form.axes[axis];
        const bool innermost = swept.sweep >= kFullSweep;
        if (!innermost && tile > 256) continue;
        for (const std::int64_t outputs : {tile - 1, tile, tile + 1, 2 * tile + 1}) {
          if (outputs <= swept.sweep || (!innermost && outputs > tile + 1)) continue;
          const InputCoverage coverage =
              outputs == tile + 1 ? InputCoverage::every_kind : InputCoverage::one_kind;
          add_with(form, small, axis, outputs * swept.step, &variant, coverage);
          if (innermost)
            add_with(form, Shape(small.size(), 1), axis, outputs * swept.step, &variant,
                     InputCoverage::one_kind);
        }
      }
    }
  }

  void add_fields(const ProbeBase& form) {
    for (const Field& field : form.c.op->info().fields) {
      for (const FieldValue& value : values_of(kernel_, field, form.c)) {
        const std::optional<ProbeBase> other = with_field(form, field, value);
        if (other) add_a_few_sizes(*other);
        if (other && field.kind == FieldKind::flag) add_long_sizes(*other);
        if (other && field.opt_in) add_single_channels(*other);
      }
    }
  }

  // With one channel in a group, a convolution is depthwise, and often has a path of its own.
  void add_single_channels(const ProbeBase& form) {
    for (const Shape& channels : {Shape{1, 1}, Shape{1, 2}, Shape{2, 1}}) {
      Shape extents = axis_values(form.axes, &Axis::vector_and_tail);
      std::ranges::copy_backward(channels, extents.end());
      add_with(form, extents, extents.size() - 1, extents.back());
    }
  }

  void add_large(const ProbeBase& form) {
    ProbeBase shortest = form;
    form.c.op->shorten_sum(shortest.c);
    const Shape extents = axis_values(form.axes, &Axis::large);
    Probe probe(shortest.c, extents, {});
    for (const Variant& variant : variants_)
      add(probe.for_variant(variant) != nullptr ? shortest : form, extents, &variant, InputCoverage::large);
  }

  // Past what 16 bits can count, and long enough for a sum in half to stall in each lane.
  void add_long_sum(const ProbeBase& form) {
    const Shape ones(form.axes.size(), 1);
    for (std::size_t axis = ones.size(); axis-- > 0;) {
      Shape extents = ones;
      extents[axis] = kLongestSum;
      if (const std::optional<Case> c = resized(form.c, extents); c && c->op->terms(*c) >= kLongestSum) {
        add_with(form, ones, axis, kLongestSum);
        return;
      }
    }
  }

  // The operator's longest reductions, and the extents that the manifest lists.
  void add_stated_extents(const ProbeBase& form) {
    for (std::size_t axis = 0; axis < form.axes.size(); ++axis) {
      if (form.axes[axis].longest > 0)
        add_with(form, Shape(form.axes.size(), 1), axis, form.axes[axis].longest);
    }
    for (const auto& [axis, extents] : kernel_.supports.axes) {
      Case listed = form.c;
      for (const std::int64_t extent : extents) {
        listed.shape[axis] = extent;
        add_with(form, axis_values(form.axes, &Axis::small), axis, axes_of(listed)[axis].value);
      }
    }
  }

  void add_usual_forms(const ProbeBase& base) {
    for (const Case& c : base.c.op->usual_forms(base.c)) {
      const ProbeBase form = other_form(base, c);
      add(form, axis_values(form.axes, &Axis::small), nullptr, InputCoverage::one_kind);
      add_extended(form);
    }
  }

  static Case with_other_channels(Case c) {
    c.per_channel = !c.per_channel && c.op->info().has_quantized_weights;
    c.quantization.erase("weights");
    return c;
  }

  void add_memory_forms(const ProbeBase& base) {
    const std::vector<Case> forms = memory_forms(kernel_, base.c);
    for (const Case& form : forms) {
      add_a_few_sizes({form, base.axes});
      add_long_sizes({form, base.axes});
    }
    if (const auto strided = std::ranges::find_if(forms, &Case::strided); strided != forms.end())
      add_large({*strided, base.axes});
    const ProbeBase other{with_other_channels(base.c), base.axes};
    if (!is_quantized(base.c.dtype) || other.c.per_channel == base.c.per_channel) return;
    add_a_few_sizes(other);
    add_long_sizes(other);
    const std::size_t last = base.axes.size() - 1;
    for (std::int64_t value = 1; value <= base.axes[last].sweep; ++value)
      add_with(other, mixed_extents(other), last, value);
  }

  // A kernel joins axes into longer rows, which one tensor's gaps must stop, even past an axis of extent 1.
  void add_joined_axes(const ProbeBase& form) {
    Shape extents = axis_values(form.axes, &Axis::vector_and_tail);
    extents.back() = form.axes.back().small;
    for (const Case& c : memory_forms(kernel_, form.c)) {
      if (c.in_place || (c.strided && c.spacing.size() != 1)) continue;
      add({c, form.axes}, extents, nullptr, InputCoverage::one_kind);
      for (std::size_t axis = 1; axis + 1 < extents.size(); ++axis)
        add_with({c, form.axes}, extents, axis, 1, nullptr, InputCoverage::one_kind);
    }
  }

  void add_other_forms(const ProbeBase& base, const std::vector<Case>& others) {
    std::vector<ProbeBase> broadcasts;
    for (const Case& c : others) {
      const ProbeBase form = other_form(base, c);
      add_a_few_sizes(form);
      add_long_sizes(form);
      add(form, Shape(form.axes.size(), 1));
      // Equal extents let different shapes have equal sizes.
      add(form, Shape(form.axes.size(), 4), nullptr, InputCoverage::one_kind);
      if (c.op->broadcasts(c)) add_joined_axes(form);
      const std::optional<Case> large = resized(c, axis_values(form.axes, &Axis::large));
      if (large && large->op->broadcasts(*large) && !unsupported_field(kernel_, ResolvedCase(*large)))
        broadcasts.push_back(form);
    }
    if (broadcasts.empty()) return;
    add_large(broadcasts.front());
    add_large(broadcasts.back());
  }

  // Several departures at once, as some faults need two: a stride with a dilation, or a broadcast in place.
  void add_combination(const ProbeBase& base, const std::vector<Case>& others) {
    ProbeBase form = others.empty() ? base : other_form(base, random_.pick(others));
    if (unsupported_field(kernel_, ResolvedCase(with_vector_and_tail(form).value_or(base.c)))) form = base;
    for (const Field& field : base.c.op->info().fields) {
      const std::vector<FieldValue> values = values_of(kernel_, field, base.c);
      if (values.empty() || random_.one_in(3)) continue;
      if (std::optional<ProbeBase> other = with_field(form, field, random_.pick(values)))
        form = std::move(*other);
    }
    if (const std::vector<Case> forms = memory_forms(kernel_, form.c); !forms.empty())
      form.c = random_.pick(forms);
    if (kernel_.supports.forms.at("per_channel").size() > 1 && random_.one_in(2))
      form.c = with_other_channels(form.c);
    add_any_size(form, InputCoverage::every_kind);
  }

  void add_thresholds(const std::vector<ProbeBase>& forms, const Variant& variant) {
    std::set<Macros> builds;
    for (auto& [order, entry] : entries_) {
      if (!macros_vary_ || (!entry.only_for.empty() && !entry.only_for.contains(variant))) continue;
      if (const ResolvedCase* resolved = entry.probe.for_variant(variant))
        builds.insert(ordinary_macros(variant, resolved->c));
    }
    for (const ProbeBase& form : forms) {
      for (const ThresholdProbe& probe : threshold_probes(
               variant, form.c, axis_values(form.axes, &Axis::value), 1 / std::sqrt(forms.size()), builds))
        add({probe.form, form.axes}, probe.extents, &variant, probe.coverage);
    }
  }

  // Each path of a kernel applies the activation anew, and one of them may have the usual constants written
  // in.
  void add_activation(std::vector<ProbeBase> forms, std::vector<Case> others, const Activation& activation) {
    for (Case& other : others) other.activation = activation;
    for (ProbeBase& form : forms) {
      form.c.activation = activation;
      if (!is_built_for_each_shape_) add_a_few_sizes(form);
      const Shape extents = axis_values(form.axes, &Axis::vector_and_tail);
      add_with(form, extents, extents.size() - 1, extents.back());
      if (!kernel_.supports.shapes.empty())
        add(form, axis_values(form.axes, &Axis::value), nullptr, InputCoverage::one_kind);
    }
    for (int count = 0; count < kCombinations / 2 && !macros_vary_; ++count)
      add_combination(forms.front(), others);
  }

  const Manifest& kernel_;
  const std::vector<Variant>& variants_;
  bool macros_vary_ = macros_vary_with_probes(kernel_);
  bool is_built_for_each_shape_ = false;
  Shape long_sizes_;
  Activation stated_activation_;
  Random random_{0};
  std::set<std::string> bases_;
  // By whether A or B is changed, then by work, then by id.
  std::map<std::tuple<bool, double, std::string>, ProbeEntry> entries_;
};

}  // namespace

std::string probe_group_of(const Case& c) {
  Case bare = c;
  bare.shape.clear();
  bare.in_place = bare.strided = bare.per_channel = false;
  bare.spacing.clear();
  bare.quantization.clear();
  bare.inputs.clear();
  for (const Field& field : c.op->info().fields) {
    if (!field.names_the_operation) bare.fields.at(field.name) = false;
  }
  return case_id(bare);
}

Case probe_form(Case c) {
  c.inputs.clear();
  if (c.per_channel) c.quantization.erase("weights");
  return c;
}

std::vector<ProbeEntry> list_probes(const Manifest& kernel, const std::vector<const Case*>& cases,
                                    const std::vector<Variant>& variants) {
  ProbeLister lister(kernel, variants);
  for (const Case* c : cases) lister.add_case(*c);
  return lister.finish();
}

}  // namespace fuselab
