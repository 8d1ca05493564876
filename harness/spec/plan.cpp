#include "harness/spec/plan.h"

#include <fmt/format.h>

#include <set>

#include "harness/spec/launch_plan.h"
#include "harness/spec/quantization_fit.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

// In a plan past the limit, a space with more variants than this is not listed for a search.
constexpr double kMostListedOfSpace = 20'000;

ValueLists parameter_lists(const Manifest& kernel, const std::vector<Parameter>& overrides) {
  ValueLists lists;
  for (const Parameter& parameter : kernel.parameters) {
    const auto found = std::ranges::find(overrides, parameter.name, &Parameter::name);
    lists.push_back(found == overrides.end() ? parameter.values : found->values);
  }
  return lists;
}

void require_memory(const ConfigEntry& entry, const ResolvedCase& resolved) {
  const double available = physical_memory_bytes();
  if (resolved.working_bytes() <= available) return;
  throw InputError(
      fmt::format("{}.shape: {} has {} bytes of tensors, and checking them needs {:.1f} GiB of memory; the "
                  "limit is this machine's {:.1f} GiB",
                  entry.place, case_id(resolved.c), resolved.bytes(), resolved.working_bytes() / 0x1p30,
                  available / 0x1p30));
}

// Visits the lists of each kernel that supports each case.
using ListsVisitor = std::function<void(const Config&, const Case&, const Manifest&, ValueLists)>;

void for_each_space(const std::vector<Config>& configs, const ListsVisitor& visit) {
  for (const Config& config : configs) {
    for (const ConfigEntry& entry : config.entries) {
      for (const Case& c : entry.cases) {
        const ResolvedCase resolved(c);
        require_memory(entry, resolved);
        for (const auto& kernel : config.kernels) {
          if (unsupported_field(*kernel, resolved)) continue;
          for (const std::vector<Parameter>& overrides : entry.parameters)
            visit(config, c, *kernel, parameter_lists(*kernel, overrides));
        }
      }
    }
  }
}

// Which of a kernel's spaces are listed.
struct ListingLimits {
  // With at most so many combinations, each is tried. In larger spaces, the variants are sought.
  double combinations = kMostVariants;
  double variants = kMostVariants;
};

ListingLimits listing_limits(const std::vector<Config>& configs, const std::string& filter, Listing listing) {
  double total = 0;
  double spaces = 0;
  for_each_space(configs, [&](const Config&, const Case&, const Manifest&, const ValueLists& lists) {
    total += count_combinations(lists);
    ++spaces;
  });
  if (total <= kMostVariants) return {};
  const double share = std::clamp(kMostVariants / spaces, 1.0, kMostListedOfSpace);
  if (listing == Listing::where_few) return {share, share};
  // Counting is quick, and so is the refusal.
  auto room = static_cast<std::size_t>(kMostVariants);
  for_each_space(configs, [&](const Config& config, const Case& c, const Manifest& kernel, ValueLists lists) {
    VariantSpace space(kernel, std::move(lists), c);
    space.apply_filter(filter);
    const std::optional<std::size_t> count = space.count(room);
    if (!count)
      throw InputError(
          fmt::format("{}: $.cases: the lists expand to {:.0f} variants; the limit is {:.0f}. Choose some "
                      "with --filter, or let `tune` search among them",
                      config.path.string(), total, kMostVariants));
    room -= *count;
  });
  return {share, kMostVariants};
}

std::string requirement_text(const Expression* requirement) {
  return requirement != nullptr ? requirement->text()
                                : "another quantization; state one that meets its `requires`";
}

// What became of one value of a kernel's parameter, over all cases.
struct ValueUse {
  std::size_t first_case = 0;
  bool in_config = false;
  bool used = false;
  // A requirement that ruled it out; if possible, one that names the parameter.
  const Expression* requirement = nullptr;
  bool requirement_names_it = false;

  void record(std::size_t parameter, bool admitted, const Expression* broken) {
    used |= admitted;
    if (used || requirement_names_it || broken == nullptr) return;
    requirement = broken;
    requirement_names_it =
        broken->mentions([&](const Symbol& symbol) { return symbol.is_parameter(parameter); });
  }
};

// For each kernel, by the parameter's position and the value.
using ValueUses = std::map<const Manifest*, std::map<std::pair<std::size_t, double>, ValueUse>>;

void note_dropped_values(const ValueUses& all, Plan& plan) {
  const auto key = [](const Manifest* kernel, const std::pair<std::size_t, double>& value) {
    return std::tuple(kernel->op, kernel->backend, kernel->parameters[value.first].name, value.second);
  };
  // A config's values go to every built-in kernel, and are meant for those that take them.
  std::set<std::tuple<const Operator*, Backend, std::string, double>> used_by_any;
  for (const auto& [kernel, uses] : all) {
    for (const auto& [value, use] : uses) {
      if (use.used) used_by_any.insert(key(kernel, value));
    }
  }
  for (const auto& [kernel, uses] : all) {
    // A kernel that takes no case at all has its own exclusion, unless the value is the cause.
    const bool has_variants = std::ranges::any_of(uses, [](const auto& entry) { return entry.second.used; });
    std::map<std::tuple<std::size_t, std::size_t, const Expression*>, Names> groups;
    for (const auto& [value, use] : uses) {
      if (use.used || (!has_variants && !use.requirement_names_it)) continue;
      if (!is_builtin(*kernel) || (use.in_config && !used_by_any.contains(key(kernel, value))))
        groups[{use.first_case, value.first, use.requirement}].push_back(value_text(value.second));
    }
    for (const auto& [group, values] : groups) {
      const auto [first_case, parameter, requirement] = group;
      plan[first_case].dropped.push_back(fmt::format("no case uses {} = {} in {}, which requires {}",
                                                     kernel->parameters[parameter].name, join(values, ", "),
                                                     kernel->name, requirement_text(requirement)));
    }
  }
}

bool is_overridden(const Manifest& kernel, std::size_t parameter, const std::vector<Parameter>& overrides) {
  return std::ranges::count(overrides, kernel.parameters[parameter].name, &Parameter::name) > 0;
}

// Throws InputError where the manifest's expressions do not work out.
void require_sound_launch(const Variant& variant, const ResolvedCase& resolved) {
  try {
    plan_launch(Binding(variant, resolved));
  } catch (const NotLaunchable&) {
    // It gets a result that says so.
    return;
  }
}

// It need not be among the manifest's own values, but it keeps to those that a config lists.
Variant default_variant(const Manifest& kernel, const DeviceDefault& stated, const ValueLists& lists,
                        const std::vector<Parameter>& overrides, const ResolvedCase& resolved) {
  Variant variant{&kernel, {}};
  for (const std::vector<double>& list : lists) variant.values.push_back(list.front());
  for (const auto& [parameter, value] : Binding(variant, resolved).values_of(stated)) {
    if (!is_overridden(kernel, parameter, overrides) || std::ranges::count(lists[parameter], value) > 0)
      variant.values[parameter] = value;
  }
  return variant;
}

class CasePlanner {
 public:
  CasePlanner(Plan& plan, std::size_t position, ValueUses& uses, const std::string& filter,
              ListingLimits limits)
      : planned_(plan[position]),
        position_(position),
        uses_(uses),
        filter_(filter),
        limits_(limits),
        admission_(planned_.c),
        known_(planned_.variants.begin(), planned_.variants.end()) {}

  void add(const Manifest& kernel, const std::vector<Parameter>& overrides) {
    if (const std::optional<std::string> field = unsupported_field(kernel, admission_.resolved())) {
      planned_.exclusions.push_back(fmt::format("{} does not support this {}", kernel.name, *field));
      return;
    }
    const ValueLists lists = parameter_lists(kernel, overrides);
    for (std::size_t parameter = 0; parameter < lists.size(); ++parameter) {
      for (const double value : lists[parameter])
        uses_[&kernel].try_emplace({parameter, value}, ValueUse{position_}).first->second.in_config |=
            is_overridden(kernel, parameter, overrides);
    }
    const bool any = count_combinations(lists) <= limits_.combinations ? try_each(kernel, lists)
                                                                       : seek({kernel, lists, planned_.c});
    for (const DeviceDefault& stated : kernel.defaults) {
      const Expression* ignored = nullptr;
      if (any) keep(default_variant(kernel, stated, lists, overrides, admission_.resolved()), ignored);
    }
  }

 private:
  // False if it is not admitted. `broken` is null where the quantization is the obstacle.
  bool keep(Variant variant, const Expression*& broken) {
    const ResolvedCase* fitted = admission_.admit(variant, broken);
    if (fitted == nullptr) return false;
    require_sound_launch(variant, *fitted);
    if (known_.insert(variant).second) planned_.variants.push_back(std::move(variant));
    return true;
  }

  void note_use(const Variant& variant, bool admitted, const Expression* broken) {
    auto& uses = uses_[variant.kernel];
    for (std::size_t parameter = 0; parameter < variant.values.size(); ++parameter)
      uses.at({parameter, variant.values[parameter]}).record(parameter, admitted, broken);
  }

  void exclude(const Manifest& kernel, const Expression* broken) {
    planned_.exclusions.push_back(fmt::format("{} requires {}", kernel.name, requirement_text(broken)));
  }

  // These two are false if no variant is admitted.
  bool try_each(const Manifest& kernel, const ValueLists& lists) {
    Shape sizes;
    for (const std::vector<double>& list : lists) sizes.push_back(std::ssize(list));
    const Expression* broken = nullptr;
    bool any = false;
    for (std::int64_t point = 0; point < element_count(sizes); ++point) {
      Variant variant{&kernel, {}};
      for (const std::int64_t position : coordinates_of(point, sizes))
        variant.values.push_back(lists[variant.values.size()][position]);
      const bool admitted = keep(variant, broken);
      note_use(variant, admitted, broken);
      any |= admitted;
    }
    if (!any) exclude(kernel, broken);
    return any;
  }

  bool seek(VariantSpace space) {
    const Manifest& kernel = space.kernel();
    const VariantSpace::Finding first = space.first();
    for (auto& [value, use] : uses_[&kernel]) {
      if (use.used || std::ranges::count(space.lists()[value.first], value.second) == 0) continue;
      // A value is called unused only where that is certain.
      const VariantSpace::Finding finding = space.with_value(value.first, value.second);
      use.record(value.first, !finding.is_empty, finding.broken);
    }
    if (!first.variant && !first.is_empty) {
      planned_.exclusions.push_back(
          fmt::format("no variant of {} was found that meets its `requires`, such as {}; "
                      "shorten its lists",
                      kernel.name, requirement_text(first.broken)));
    }
    if (first.is_empty) exclude(kernel, first.broken);
    const Expression* ignored = nullptr;
    if (first.variant) keep(*first.variant, ignored);
    if (first.is_empty) return false;

    space.apply_filter(filter_);
    if (const auto listed = space.list(static_cast<std::size_t>(limits_.variants))) {
      for (const Variant& variant : *listed) keep(variant, ignored);
    } else if (const auto own = first.variant && !filter_.empty() ? space.first().variant : first.variant) {
      keep(*own, ignored);
      planned_.unlisted.push_back(std::move(space));
    }
    return first.variant.has_value();
  }

  PlannedCase& planned_;
  std::size_t position_;
  ValueUses& uses_;
  const std::string& filter_;
  ListingLimits limits_;
  Admission admission_;
  std::set<Variant> known_;
};

}  // namespace

void apply_filter(Plan& plan, const std::string& filter) {
  if (filter.empty()) return;
  const IdFilter selects = id_filter(filter);
  for (PlannedCase& planned : plan) {
    const bool had_variants = !planned.variants.empty();
    std::erase_if(planned.variants,
                  [&](const Variant& variant) { return !selects(planned.id + "/" + variant_id(variant)); });
    planned.filtered_out = planned.variants.empty() && (had_variants || !selects(planned.id));
  }
}

void keep_shard(Plan& plan, std::int64_t index, std::int64_t count) {
  std::int64_t position = 0;
  for (PlannedCase& planned : plan) {
    if (planned.filtered_out || position++ % count == index - 1) continue;
    planned.variants.clear();
    planned.unlisted.clear();
    planned.filtered_out = true;
  }
}

std::vector<Variant> variants_for(const PlannedCase& planned, Backend backend) {
  std::vector<Variant> variants;
  std::ranges::copy_if(planned.variants, std::back_inserter(variants),
                       [&](const Variant& variant) { return variant.kernel->backend == backend; });
  return variants;
}

bool claims(const Variant& variant, const Case& c) {
  return !unsupported_field(*variant.kernel, ResolvedCase(c)) &&
         std::ranges::any_of(input_kinds(c.dtype), [&](InputKind kind) {
           return QuantizationFit(c, kind).for_variant(variant) != nullptr;
         });
}

Plan make_plan(const std::vector<Config>& configs, const std::string& filter, Listing listing) {
  const ListingLimits limits = listing_limits(configs, filter, listing);
  std::vector<PlannedCase> plan;
  std::map<std::string, std::size_t> position_of;
  ValueUses uses;
  for (const Config& config : configs) {
    for (const ConfigEntry& entry : config.entries) {
      for (const Case& c : entry.cases) {
        const auto [position, is_new] = position_of.try_emplace(case_id(c), plan.size());
        if (is_new) plan.push_back({c, position->first, {}, false, {}});
        CasePlanner planner(plan, position->second, uses, filter, limits);
        for (const auto& kernel : config.kernels) {
          if (kernel->op != c.op) continue;
          for (const std::vector<Parameter>& overrides : entry.parameters) planner.add(*kernel, overrides);
        }
      }
    }
  }
  note_dropped_values(uses, plan);
  apply_filter(plan, filter);
  return plan;
}

Names dropped_values(const Plan& plan) {
  Names sentences;
  for (const PlannedCase& planned : plan) std::ranges::copy(planned.dropped, std::back_inserter(sentences));
  std::ranges::sort(sentences);
  return sentences;
}

}  // namespace fuselab
