#include "harness/results/clocks.h"

namespace fuselab {

void note_clocks(const protocol::Clocks& clocks, DeviceRecord& device) {
  device.hottest_celsius = std::max(device.hottest_celsius, (clocks.millidegrees + 500) / 1000);
  if (clocks.kilohertz == 0) return;
  const std::int64_t lowest =
      (clocks.lowest_kilohertz > 0 ? clocks.lowest_kilohertz : clocks.kilohertz) / 1000;
  device.lowest_mhz = device.highest_mhz == 0 ? lowest : std::min(lowest, device.lowest_mhz);
  device.highest_mhz = std::max(clocks.kilohertz / 1000, device.highest_mhz);
  device.possible_mhz = std::max(clocks.possible_kilohertz / 1000, device.possible_mhz);
  device.retaken_samples += clocks.retaken_samples;
  if (!clocks.governor.empty() && !contains(device.governors, clocks.governor))
    device.governors.push_back(clocks.governor);
}

std::optional<std::string> clock_warning(const DeviceRecord& device) {
  const auto is_notably_above = [](std::int64_t high, std::int64_t low) { return 100 * high > 103 * low; };
  const std::string governor =
      device.governors.empty() ? "" : ", under the governor " + join(device.governors, ", then ");
  Names warnings;
  if (device.timed_by_host) {
    warnings.push_back(
        fmt::format("the driver of {} has no profiling events, so its times are by the host's clock, and "
                    "include the cost "
                    "of a launch",
                    device.id));
  }
  if (device.governors.size() > 1 || is_notably_above(device.highest_mhz, device.lowest_mhz)) {
    warnings.push_back(fmt::format(
        "the clock of {} moved while kernels were timed: {} to {} MHz{}. The performance governor and better "
        "cooling hold it still",
        device.id, device.lowest_mhz, device.highest_mhz, governor));
  } else if (is_notably_above(device.possible_mhz, device.highest_mhz)) {
    warnings.push_back(
        fmt::format("the clock of {} stayed at {} of {} MHz while kernels were timed{}. The performance "
                    "governor raises it",
                    device.id, device.highest_mhz, device.possible_mhz, governor));
  }
  return warnings.empty() ? std::nullopt : std::optional(join(warnings, "; "));
}

}  // namespace fuselab
