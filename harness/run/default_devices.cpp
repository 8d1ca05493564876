#include "harness/run/default_devices.h"

#include <fmt/format.h>

#include "harness/device/discovery.h"

namespace fuselab {
namespace {

using Manifests = std::vector<const Manifest*>;

std::string emulated_id(std::string_view cpu) { return fmt::format("{}:{}", name_of(Backend::neon), cpu); }

// Whether the default emulated CPU lacks one of its features. A built-in kernel is skipped instead, since
// another one takes its cases, and the device's key must not change with the operators of a config.
bool needs_recent_cpu(const Manifest* kernel) {
  return !is_builtin(*kernel) && std::ranges::any_of(kernel->features, [](const std::string& name) {
    return name != "fp16" && name != "dotprod";
  });
}

// The host's own CPU where it serves, and the emulator for the features and vector lengths that it lacks.
Names ids_on_hardware(const Manifests& kernels, const std::string& own_id, const WorkerSettings& settings) {
  const Device own = find_device(own_id, settings);
  const auto is_lacking = [&](const Manifest* kernel) {
    return own.missing_feature(kernel->features).has_value();
  };
  const std::string fullest = emulated_id(kFullestCpu);
  if (std::ranges::all_of(kernels, is_lacking)) return {fullest};
  if (std::ranges::any_of(kernels, is_lacking)) return {own_id, fullest};
  if (std::ranges::none_of(kernels, [&](const Manifest* kernel) {
        return own.vector_lengths(kernel->vector_mode).size() == 1;
      }))
    return {own_id};
  try {
    return {own_id, find_device(fullest, settings).id};
  } catch (const DeviceError&) {
    // The results say that other lengths were left out.
    return {own_id};
  }
}

}  // namespace

Names with_cpus_for(const std::set<const Manifest*>& kernels, Names ids, bool may_add,
                    const WorkerSettings& settings) try {
  Manifests of_aarch64;
  bool needs_armv7 = false;
  for (const Manifest* kernel : kernels) {
    if (std::ranges::count(kernel->targets, &kAArch64) > 0) of_aarch64.push_back(kernel);
    needs_armv7 |= std::ranges::count(kernel->targets, &kArmv7) > 0 && !is_builtin(*kernel);
  }
  const bool needs_features = std::ranges::any_of(of_aarch64, needs_recent_cpu);
  const auto plain = std::ranges::find(ids, name_of(Backend::neon));
  if (plain == ids.end() || (!needs_armv7 && !needs_features)) return ids;
  const CpuTarget* native = native_target(settings.host->machine());
  // Whoever names a board or its CPU wants to hear of that one.
  if (native != nullptr && (native != &kAArch64 || settings.host->is_remote() || !may_add)) return ids;
  Names cpus = of_aarch64.empty()  ? Names{}
               : !needs_features   ? Names{*plain}
               : native != nullptr ? ids_on_hardware(of_aarch64, *plain, settings)
                                   : Names{emulated_id(kFullestCpu)};
  if (needs_armv7 && (may_add || cpus.empty())) cpus.push_back(emulated_id(kArmv7.default_cpu));
  ids.insert(ids.erase(plain), cpus.begin(), cpus.end());
  return ids;
} catch (const DeviceError&) {
  // Looking for the device reports this.
  return ids;
}

}  // namespace fuselab
