#include "harness/gate/device_variants.h"

#include "harness/device/processor_list.h"

namespace fuselab {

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

std::vector<Variant> variants_on(const PlannedCase& planned, const Device& device) {
  std::vector<Variant> variants = variants_for(planned, device.backend);
  std::ranges::stable_partition(variants, [&](const Variant& variant) {
    const std::optional<std::string>& type = variant.kernel->made_for;
    return !type || !device.missing_feature({*type});
  });
  return variants;
}

std::vector<Variant> usable_variants(const PlannedCase& planned, const Device& device) {
  std::vector<Variant> usable = variants_on(planned, device);
  std::erase_if(usable, [&](const Variant& variant) {
    return device.missing_feature(variant.kernel->features).has_value();
  });
  return usable;
}

std::size_t count_variants(const PlannedCase& planned, Backend backend) {
  return std::ranges::count(planned.variants, backend,
                            [](const Variant& variant) { return variant.kernel->backend; });
}

}  // namespace fuselab
