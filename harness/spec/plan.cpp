#include "harness/spec/plan.h"

#include <fmt/format.h>

#include <deque>
#include <regex>
#include <set>

#include "harness/spec/cpu_target.h"
#include "harness/spec/launch_plan.h"
#include "harness/spec/quantization_fit.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

using Lists = std::vector<const std::vector<double>*>;

Lists parameter_lists(const Manifest& kernel, const std::vector<Parameter>& overrides) {
  Lists lists;
  for (const Parameter& parameter : kernel.parameters) {
    const auto found = std::ranges::find(overrides, parameter.name, &Parameter::name);
    lists.push_back(found == overrides.end() ? &parameter.values : &found->values);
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

void require_within_limits(const std::vector<Config>& configs) {
  double total = 0;
  for (const Config& config : configs) {
    for (const ConfigEntry& entry : config.entries) {
      for (const Case& c : entry.cases) {
        const ResolvedCase resolved(c);
        require_memory(entry, resolved);
        for (const auto& kernel : config.kernels) {
          if (unsupported_field(*kernel, resolved)) continue;
          for (const std::vector<Parameter>& overrides : entry.parameters) {
            const Lists lists = parameter_lists(*kernel, overrides);
            total += std::accumulate(lists.begin(), lists.end(), 1.0, [](double count, auto* list) {
              return count * static_cast<double>(list->size());
            });
          }
        }
      }
    }
    if (total > kMostVariants) {
      throw InputError(fmt::format("{}: $.cases: the lists expand to {:.0f} variants; the limit is {:.0f}",
                                   config.path.string(), total, kMostVariants));
    }
  }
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

// It need not be among the manifest's own values, but it keeps to those that a config lists.
Variant default_variant(const Manifest& kernel, const DeviceDefault& stated, const Lists& lists) {
  Variant variant{&kernel, {}};
  for (const auto* list : lists) variant.values.push_back(list->front());
  for (const auto& [parameter, value] : stated.values) {
    if (lists[parameter] == &kernel.parameters[parameter].values ||
        std::ranges::count(*lists[parameter], value) > 0)
      variant.values[parameter] = value;
  }
  return variant;
}

class CasePlanner {
 public:
  CasePlanner(Plan& plan, std::size_t position, ValueUses& uses)
      : planned_(plan[position]),
        position_(position),
        uses_(uses),
        resolved_(planned_.c),
        known_(planned_.variants.begin(), planned_.variants.end()) {
    for (const InputKind kind : input_kinds(planned_.c.dtype)) fits_.emplace_back(planned_.c, kind);
  }

  void add(const Manifest& kernel, const Lists& lists) {
    if (const std::optional<std::string> field = unsupported_field(kernel, resolved_)) {
      planned_.exclusions.push_back(fmt::format("{} does not support this {}", kernel.name, *field));
      return;
    }
    Shape sizes;
    for (const auto* list : lists) sizes.push_back(std::ssize(*list));
    auto& uses = uses_[&kernel];
    const Expression* broken = nullptr;
    bool any = false;
    for (std::int64_t point = 0; point < element_count(sizes); ++point) {
      Variant variant{&kernel, {}};
      for (const std::int64_t position : coordinates_of(point, sizes))
        variant.values.push_back((*lists[variant.values.size()])[position]);
      bool admitted = false;
      // One vector length that works is enough. The device decides which it gets.
      for (const std::int32_t bytes : kVectorLengths) {
        variant.cpu.vector_bytes = bytes;
        admitted = admit(variant, broken);
        if (admitted || kernel.vector_mode == VectorMode::fixed) break;
      }
      for (std::size_t parameter = 0; parameter < lists.size(); ++parameter) {
        ValueUse& use =
            uses.try_emplace({parameter, variant.values[parameter]}, ValueUse{position_}).first->second;
        use.in_config |= lists[parameter] != &kernel.parameters[parameter].values;
        use.record(parameter, admitted, broken);
      }
      any |= admitted;
      if (admitted && known_.insert(variant).second) planned_.variants.push_back(std::move(variant));
    }
    for (const DeviceDefault& stated : kernel.defaults) {
      Variant variant = default_variant(kernel, stated, lists);
      const Expression* ignored = nullptr;
      if (any && admit(variant, ignored) && known_.insert(variant).second)
        planned_.variants.push_back(std::move(variant));
    }
    if (!any)
      planned_.exclusions.push_back(fmt::format("{} requires {}", kernel.name, requirement_text(broken)));
  }

 private:
  // `broken` is null where the quantization is the obstacle.
  bool admit(const Variant& variant, const Expression*& broken) {
    broken = Binding(variant, resolved_).broken_requirement(true);
    if (broken != nullptr) return false;
    for (QuantizationFit& fit : fits_) {
      const ResolvedCase* fitted = fit.for_variant(variant);
      if (fitted == nullptr) continue;
      try {
        plan_launch(Binding(variant, *fitted));
      } catch (const NotLaunchable&) {
        // It gets a result that says so.
        return true;
      }
      return true;
    }
    return false;
  }

  PlannedCase& planned_;
  std::size_t position_;
  ValueUses& uses_;
  ResolvedCase resolved_;
  std::set<Variant> known_;
  std::deque<QuantizationFit> fits_;
};

}  // namespace

IdFilter id_filter(const std::string& filter) {
  try {
    // An id that is pasted whole works too, though its brackets mean something else in a pattern.
    return [filter, pattern = std::regex(filter)](const std::string& id) {
      return id.find(filter) != std::string::npos || std::regex_search(id, pattern);
    };
  } catch (const std::regex_error& error) {
    throw InputError(fmt::format("--filter: '{}' is not a regular expression: {}", filter, error.what()));
  }
}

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

Plan make_plan(const std::vector<Config>& configs) {
  require_within_limits(configs);
  std::vector<PlannedCase> plan;
  std::map<std::string, std::size_t> position_of;
  ValueUses uses;
  for (const Config& config : configs) {
    for (const ConfigEntry& entry : config.entries) {
      for (const Case& c : entry.cases) {
        const auto [position, is_new] = position_of.try_emplace(case_id(c), plan.size());
        if (is_new) plan.push_back({c, position->first, {}, false, {}});
        CasePlanner planner(plan, position->second, uses);
        for (const auto& kernel : config.kernels) {
          if (kernel->op != c.op) continue;
          for (const std::vector<Parameter>& overrides : entry.parameters)
            planner.add(*kernel, parameter_lists(*kernel, overrides));
        }
      }
    }
  }
  note_dropped_values(uses, plan);
  return plan;
}

Names dropped_values(const Plan& plan) {
  Names sentences;
  for (const PlannedCase& planned : plan) std::ranges::copy(planned.dropped, std::back_inserter(sentences));
  std::ranges::sort(sentences);
  return sentences;
}

}  // namespace fuselab
