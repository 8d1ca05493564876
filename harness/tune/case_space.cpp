#include "harness/tune/case_space.h"

#include "harness/spec/launch_plan.h"
#include "harness/tune/table.h"

namespace fuselab {
namespace {

// After this many in a row that the device cannot take, a space counts as having none.
constexpr std::size_t kMostUnfitDraws = 500;
// The largest count that JSON holds exactly.
constexpr double kLargestSize = 0x1p53;

}  // namespace

CaseSpace::CaseSpace(const PlannedCase& planned, const Device& device)
    : device_(device), resolved_(planned.c), listed_(usable_variants(planned, device)) {
  for (const VariantSpace& unlisted : planned.unlisted) {
    const Manifest& kernel = unlisted.kernel();
    if (!is_for(kernel, device) || device.missing_feature(kernel.features)) continue;
    // The plan's variants may be for another vector length.
    if (std::ranges::count(listed_, &kernel, &Variant::kernel) == 0) {
      Random random(0);
      const std::vector<Variant> any = draw_from(unlisted, nullptr, 1, random);
      if (any.empty()) continue;
      listed_.push_back(any.front());
    }
    unlisted_.push_back(&unlisted);
  }
  // A count cannot show what threads gain, so under emulation each kernel has only its fewest.
  if (device.emulated()) {
    for (const Variant& variant : listed_) {
      double& most = most_threads_.try_emplace(variant.kernel, kInfinity).first->second;
      most = std::min(most, threads_of(variant));
    }
    std::erase_if(listed_, [&](const Variant& variant) { return !is_tunable(variant); });
  }
  add_levels();
  for (const Variant& variant : listed_) space_.listed.push_back(point_of(variant).value());
  sorted_ = space_.listed;
  std::ranges::sort(sorted_);
  if (!is_listed()) space_.draw = std::bind_front(&CaseSpace::draw, this);
}

std::int64_t CaseSpace::size() const {
  const auto is_counted_apart = [&](const Variant& variant) {
    return std::ranges::none_of(unlisted_, [&](const VariantSpace* one) { return one->has_values(variant); });
  };
  auto size = static_cast<double>(std::ranges::count_if(listed_, is_counted_apart));
  for (const VariantSpace* unlisted : unlisted_) size += count_combinations(unlisted->lists());
  return static_cast<std::int64_t>(std::min(size, kLargestSize));
}

double CaseSpace::threads_of(const Variant& variant) const {
  return threads_for(Binding(variant, resolved_));
}

bool CaseSpace::is_tunable(Variant variant) const {
  const auto most = most_threads_.find(variant.kernel);
  return !fit_to_device(variant, resolved_.c, device_) &&
         (most == most_threads_.end() || threads_of(variant) <= most->second);
}

std::vector<Variant> CaseSpace::draw_from(const VariantSpace& from, const Variant* centre, std::size_t count,
                                          Random& random) const {
  std::vector<Variant> variants;
  for (std::size_t unfit = 0; variants.empty() && unfit < kMostUnfitDraws;) {
    variants = from.draw(centre, count, random);
    if (variants.empty()) break;
    unfit += std::erase_if(variants, [&](const Variant& variant) { return !is_tunable(variant); });
  }
  return variants;
}

Space::Points CaseSpace::draw(const Space::Point* centre, std::size_t count, Random& random) const {
  const Variant near = centre != nullptr ? variant_at(*centre) : Variant{};
  std::vector<const VariantSpace*> sources = unlisted_;
  if (centre != nullptr)
    std::erase_if(sources, [&](const VariantSpace* source) { return &source->kernel() != near.kernel; });
  // Each gets an equal part, however large it is. They start anywhere, since there may be too few for all.
  Space::Points points;
  if (!sources.empty())
    std::ranges::rotate(sources, sources.begin() + random.whole(0, std::ssize(sources) - 1));
  for (std::size_t index = 0; index < sources.size() && points.size() < count; ++index) {
    const std::size_t part = std::max<std::size_t>(1, (count - points.size()) / (sources.size() - index));
    for (const Variant& variant :
         draw_from(*sources[index], centre != nullptr ? &near : nullptr, part, random))
      points.push_back(point_of(variant).value());
  }
  return points;
}

void CaseSpace::add_level(std::size_t parameter, double value) {
  if (!level_of_[parameter].try_emplace(value, values_[parameter].size()).second) return;
  values_[parameter].push_back(value);
  space_.levels[parameter].push_back(parameter == 0 || value == kInfinity || value_name(value) ? kNaN
                                                                                               : value);
}

void CaseSpace::add_levels() {
  for (const Variant& variant : listed_) {
    if (std::ranges::count(kernels_, variant.kernel) > 0) continue;
    kernels_.push_back(variant.kernel);
    for (const Parameter& parameter : variant.kernel->parameters)
      position_of_.try_emplace(parameter.name, position_of_.size() + 1);
  }
  values_.resize(position_of_.size() + 1);
  level_of_.resize(values_.size());
  space_.levels.resize(values_.size());
  for (const Variant& variant : listed_) {
    const std::vector<double> values = values_of(variant);
    for (std::size_t parameter = 0; parameter < values.size(); ++parameter)
      add_level(parameter, values[parameter]);
  }
  for (const VariantSpace* unlisted : unlisted_) {
    for (std::size_t index = 0; index < unlisted->lists().size(); ++index) {
      for (const double value : unlisted->lists()[index])
        add_level(position_of_.at(unlisted->kernel().parameters[index].name), value);
    }
  }
}

// A parameter that its kernel lacks has an infinite value, and so a level of its own.
std::vector<double> CaseSpace::values_of(const Variant& variant) const {
  std::vector<double> values(values_.size(), kInfinity);
  values.at(0) = static_cast<double>(std::ranges::find(kernels_, variant.kernel) - kernels_.begin());
  for (std::size_t index = 0; index < variant.values.size(); ++index)
    values[position_of_.at(variant.kernel->parameters[index].name)] = variant.values[index];
  return values;
}

std::optional<Space::Point> CaseSpace::point_of(const Variant& variant) const {
  if (std::ranges::count(kernels_, variant.kernel) == 0) return std::nullopt;
  Space::Point point;
  for (const double value : values_of(variant)) {
    const auto level = level_of_[point.size()].find(value);
    if (level == level_of_[point.size()].end()) return std::nullopt;
    point.push_back(level->second);
  }
  return point;
}

std::optional<Space::Point> CaseSpace::find(const Variant& variant) const {
  std::optional<Space::Point> point = point_of(variant);
  if (!point || std::ranges::binary_search(sorted_, *point)) return point;
  const auto has_it = [&](const VariantSpace* unlisted) { return unlisted->contains(variant); };
  return std::ranges::any_of(unlisted_, has_it) && is_tunable(variant) ? point : std::nullopt;
}

std::optional<Space::Point> CaseSpace::find(const VariantRecord& record) const {
  for (const Manifest* kernel : kernels_) {
    if (const std::optional<Variant> variant = variant_of(record, *kernel)) return find(*variant);
  }
  return std::nullopt;
}

Variant CaseSpace::variant_at(const Space::Point& point) const {
  Variant variant{kernels_[point.front()], {}};
  for (const Parameter& parameter : variant.kernel->parameters) {
    const std::size_t position = position_of_.at(parameter.name);
    variant.values.push_back(values_[position][point[position]]);
  }
  return variant;
}

}  // namespace fuselab
