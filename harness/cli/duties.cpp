#include "harness/cli/duties.h"

namespace fuselab {

std::string describe_unclaimed(const PlannedCase& planned) {
  return planned.exclusions.empty() ? "there is no kernel for this operator" : join(planned.exclusions, "; ");
}

std::vector<Duty> duties_of(const std::vector<Config>& configs, const Plan& plan,
                            const std::vector<DeviceRecord>& devices, bool filtered, bool devices_named) {
  std::vector<Duty> duties;
  if (filtered && std::ranges::all_of(plan, &PlannedCase::filtered_out))
    return {{Duty::Kind::of_kernel, "", "at all", "no variant's id matches --filter"}};
  std::set<const Manifest*> selected;
  for (const PlannedCase& planned : plan) {
    for (const Variant& variant : planned.variants) selected.insert(variant.kernel);
    if (planned.filtered_out) continue;
    duties.push_back({Duty::Kind::of_case, planned.id, "for " + planned.id,
                      planned.variants.empty() ? describe_unclaimed(planned)
                                               : "none of its kernels is for these devices"});
  }
  for (const Config& config : configs) {
    for (const auto& kernel : config.named_kernels) {
      const bool has_device =
          std::ranges::count(devices, name_of(kernel->backend), &DeviceRecord::backend) > 0;
      if ((devices_named && !has_device) || (filtered && !selected.contains(kernel.get()))) continue;
      duties.push_back({Duty::Kind::of_kernel, kernel->hash, "for " + kernel->path.string(),
                        selected.contains(kernel.get())
                            ? "none of its variants was run"
                            : "its `supports` and `requires` claim none of the cases"});
    }
  }
  for (const DeviceRecord& device : devices)
    duties.push_back(
        {Duty::Kind::of_device, device.key, "on " + device.id, "no kernel for it claims any of the cases"});
  return duties;
}

}  // namespace fuselab
