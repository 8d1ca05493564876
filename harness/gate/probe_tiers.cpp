#include "harness/gate/probe_tiers.h"

#include <fmt/format.h>

#include <bit>

namespace fuselab {
namespace {

// The axes mean something else in each layout.
std::string axis_name(const Case& c, std::size_t axis, std::size_t axes) {
  return fmt::format("{} {}", c.op->find_field("layout") != nullptr ? c.choice("layout") : "", axes - axis);
}

Names form_traits(const ResolvedCase& resolved, const Shape& extents) {
  const Case& c = resolved.c;
  Names traits{
      fmt::format("{} {} {} {} {}", extents.size(), c.strided, c.in_place, c.per_channel, resolved.broadcast),
      fmt::format("{} edges", c.edge_values.size())};
  for (const Field& field : c.op->info().fields) {
    if (field.kind != FieldKind::shape)
      traits.push_back(field.name + field_text(field, c.fields.at(field.name)));
  }
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const auto extent = static_cast<std::uint64_t>(std::min<std::int64_t>(extents[axis], 257));
    traits.push_back(
        fmt::format("{} near {}", axis_name(c, axis, extents.size()), std::bit_width(extent - 1)));
  }
  return traits;
}

bool adds_any(std::set<std::string>& seen, const Names& traits) {
  const std::size_t before = seen.size();
  seen.insert(traits.begin(), traits.end());
  return seen.size() > before;
}

}  // namespace

ProbeTiers tiers_of(std::vector<ProbeEntry>& probes, const Variant& variant) {
  std::vector<std::pair<ProbeEntry*, const ResolvedCase*>> claimed;
  std::map<std::string, std::pair<std::int64_t, const ProbeEntry*>> largest;
  for (ProbeEntry& entry : probes) {
    const ResolvedCase* resolved = entry.only_for.empty() || entry.only_for.contains(variant)
                                       ? entry.probe.for_variant(variant)
                                       : nullptr;
    if (resolved == nullptr) continue;
    claimed.emplace_back(&entry, resolved);
    if (entry.coverage == InputCoverage::large) continue;
    const Case& c = resolved->c;
    const auto offer = [&](const std::string& name, std::int64_t value) {
      if (value > largest[name].first) largest[name] = {value, &entry};
    };
    const Shape extents = axis_values(c.op->axes(c), &Axis::value);
    for (std::size_t axis = 0; axis < extents.size(); ++axis)
      offer(axis_name(c, axis, extents.size()), extents[axis]);
    for (std::size_t tensor = 0; tensor < resolved->tensors.size(); ++tensor)
      offer(resolved->name(tensor).name, resolved->tensors[tensor].size());
    offer("terms", c.op->longest_sum(c));
  }

  ProbeTiers tiers;
  std::set<std::string> seen;
  std::multimap<std::uint64_t, ProbeEntry*> shuffled;
  for (const auto& [entry, resolved] : claimed) {
    const Case& c = resolved->c;
    const Shape extents = axis_values(c.op->axes(c), &Axis::value);
    Names sizes;
    for (std::size_t axis = 0; axis < extents.size(); ++axis)
      sizes.push_back(fmt::format("{} is {}", axis_name(c, axis, extents.size()), extents[axis]));
    const bool is_small = entry->coverage != InputCoverage::large;
    const bool is_new_size = adds_any(seen, sizes);
    if (std::ranges::any_of(largest, [own = entry](const auto& most) { return most.second.second == own; })) {
      tiers.extremes.push_back(entry);
    } else if (is_small && adds_any(seen, form_traits(*resolved, extents))) {
      tiers.forms.push_back(entry);
    } else if (is_small && is_new_size) {
      tiers.sizes.push_back(entry);
    } else {
      shuffled.emplace(hash_number(case_id(c), 0), entry);
    }
  }
  for (const auto& [order, entry] : shuffled) tiers.others.push_back(entry);
  return tiers;
}

}  // namespace fuselab
