#include "harness/gate/device_variants.h"

#include <array>
#include <regex>
#include <set>
#include <tuple>

#include "harness/device/processor_list.h"

namespace fuselab {
namespace {

bool is_made_for(const Manifest& kernel, const Device& device) {
  if (!kernel.made_for || device.info.type == protocol::DeviceType::simulator) return true;
  return *kernel.made_for == "no_local_memory" ? device.missing_feature({"local_memory"}).has_value()
                                               : !device.missing_feature({*kernel.made_for});
}

// Moves the variant that has most of the kernel's defaults for this device in front of its others.
void put_default_first(std::vector<Variant>& variants, const Manifest& kernel, const Device& device,
                       const ResolvedCase& resolved) {
  const auto stated = std::ranges::find_if(
      kernel.defaults, [&](const DeviceDefault& one) { return !device.missing_feature({one.feature}); });
  if (stated == kernel.defaults.end()) return;
  const auto first = std::ranges::find(variants, &kernel, &Variant::kernel);
  const std::map<std::size_t, double> values = Binding(*first, resolved).values_of(*stated);
  const auto best = std::ranges::max_element(variants, {}, [&](const Variant& variant) {
    return variant.kernel != &kernel ? -1 : std::ranges::count_if(values, [&](const auto& entry) {
      return variant.values[entry.first] == entry.second;
    });
  });
  std::rotate(first, best, best + 1);
}

}  // namespace

DeviceRecord record_of(const Device& device) {
  return {.id = device.id,
          .key = device.key,
          .backend = std::string(name_of(device.backend)),
          .name = device.info.name,
          .driver = device.info.driver,
          .emulated = device.emulated(),
          .features = device.info.features,
          .cpus = device.emulated() ? "" : processor_list_text(device.info.processors)};
}

bool is_for(const Manifest& kernel, const Device& device) {
  return kernel.backend == device.backend &&
         (device.target == nullptr || std::ranges::count(kernel.targets, device.target) > 0);
}

std::optional<std::string> fit_to_device(Variant& variant, const Case& c, const Device& device) {
  variant.cpu.target = device.target;
  if (const std::optional<std::string> feature = device.missing_feature(variant.kernel->features)) {
    const bool needs_newer_qemu = feature == "sme2" && device.emulated_cpu == kFullestCpu;
    return *feature +
           (needs_newer_qemu ? ", which needs QEMU 10.2; scripts/setup.sh --with sme2 installs that" : "");
  }
  if (variant.kernel->vector_mode == VectorMode::fixed) return std::nullopt;
  const std::span<const std::int32_t> lengths = device.vector_lengths(variant.kernel->vector_mode);
  // On hardware, a program would launch the kernel at the length that it starts with.
  for (const std::int32_t bytes : device.emulated() ? lengths : lengths.first(1)) {
    variant.cpu.vector_bytes = bytes;
    if (claims(variant, c)) return std::nullopt;
  }
  return "a vector length that `requires` allows";
}

std::vector<Variant> variants_on(const PlannedCase& planned, const Device& device) {
  std::vector<Variant> variants = variants_for(planned, device.backend);
  std::erase_if(variants, [&](const Variant& variant) { return !is_for(*variant.kernel, device); });
  // A built-in kernel with relaxed accuracy stays last, unless the user has named it ahead of the others.
  std::set<const Manifest*> last;
  const auto is_relaxed = [](const Variant& variant) { return variant.kernel->allowances.relaxed; };
  for (auto later = std::ranges::find_if_not(variants, is_relaxed); later != variants.end(); ++later) {
    if (is_relaxed(*later)) last.insert(later->kernel);
  }
  std::erase_if(last, [](const Manifest* kernel) { return !is_builtin(*kernel); });
  const ResolvedCase resolved(planned.c);
  std::ranges::stable_partition(variants, [&](const Variant& variant) {
    return !variant.kernel->default_if ||
           Binding(variant, resolved).evaluate(*variant.kernel->default_if) != 0;
  });
  std::ranges::stable_partition(variants,
                                [&](const Variant& variant) { return is_made_for(*variant.kernel, device); });
  std::set<const Manifest*> kernels;
  for (const Variant& variant : variants) kernels.insert(variant.kernel);
  std::ranges::stable_partition(variants,
                                [&](const Variant& variant) { return !last.contains(variant.kernel); });
  for (const Manifest* kernel : kernels) put_default_first(variants, *kernel, device, resolved);
  return variants;
}

std::vector<Variant> usable_variants(const PlannedCase& planned, const Device& device) {
  std::vector<Variant> usable;
  for (Variant& variant : variants_on(planned, device)) {
    if (!fit_to_device(variant, planned.c, device)) usable.push_back(std::move(variant));
  }
  return usable;
}

std::optional<std::string> lack_behind_build_error(const std::string& log, const Device& device) {
  // A compiler names the type that it refuses, or quotes the line.
  static const std::array<std::tuple<const char*, const char*, std::regex>, 2> kLacks{{
      {"no_int64", "64-bit integers", std::regex(R"((\b|_)u?long\d*\b|int64|64.bit)", std::regex::icase)},
      {"no_images", "images", std::regex(R"(image[123]d\w*_t|sampler_t|(read|write)_image)")},
  }};
  for (const auto& [feature, what, signs] : kLacks) {
    if (contains(device.info.features, feature) && std::regex_search(log, signs))
      return std::string("the device lacks ") + what;
  }
  return std::nullopt;
}

std::size_t count_variants(const PlannedCase& planned, Backend backend) {
  return std::ranges::count(planned.variants, backend,
                            [](const Variant& variant) { return variant.kernel->backend; });
}

}  // namespace fuselab
