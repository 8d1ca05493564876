#include "harness/tune/space.h"

#include "harness/spec/ids.h"

namespace fuselab {

Space space_of(const std::vector<Variant>& variants) {
  std::map<const Manifest*, std::uint32_t> kernels;
  std::map<std::string, std::size_t> position_of;
  for (const Variant& variant : variants) {
    if (!kernels.try_emplace(variant.kernel, kernels.size()).second) continue;
    for (const Parameter& parameter : variant.kernel->parameters)
      position_of.try_emplace(parameter.name, position_of.size() + 1);
  }
  Space space{std::vector<std::vector<double>>(position_of.size() + 1), {}};
  space.levels.front().assign(kernels.size(), kNaN);
  // A kernel that lacks a parameter has a level of its own there, under an infinite value.
  std::vector<std::map<double, std::uint32_t>> level_of(space.levels.size());
  for (const Variant& variant : variants) {
    std::vector<double> values(space.levels.size(), kInfinity);
    for (std::size_t index = 0; index < variant.values.size(); ++index)
      values[position_of.at(variant.kernel->parameters[index].name)] = variant.values[index];
    Space::Point& point = space.points.emplace_back(Space::Point{kernels.at(variant.kernel)});
    for (std::size_t parameter = 1; parameter < values.size(); ++parameter) {
      const double value = values[parameter];
      const auto [level, is_new] = level_of[parameter].try_emplace(value, space.levels[parameter].size());
      if (is_new) space.levels[parameter].push_back(value == kInfinity || value_name(value) ? kNaN : value);
      point.push_back(level->second);
    }
  }
  return space;
}

}  // namespace fuselab
