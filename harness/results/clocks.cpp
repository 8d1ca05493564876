#include "harness/results/clocks.h"

namespace fuselab {

void note_clocks(const protocol::Clocks& clocks, DeviceRecord& device) {
  if (clocks.kilohertz == 0) return;
  const std::int64_t megahertz = clocks.kilohertz / 1000;
  device.lowest_mhz = device.governors.empty() ? megahertz : std::min(megahertz, device.lowest_mhz);
  device.highest_mhz = std::max(megahertz, device.highest_mhz);
  if (!contains(device.governors, clocks.governor)) device.governors.push_back(clocks.governor);
}

std::optional<std::string> clock_warning(const DeviceRecord& device) {
  constexpr double kNotableRatio = 1.03;
  if (device.governors.size() <= 1 &&
      static_cast<double>(device.highest_mhz) <= kNotableRatio * static_cast<double>(device.lowest_mhz))
    return std::nullopt;
  return fmt::format(
      "the clock of {} moved while kernels were timed: {} to {} MHz, under the governor {}. The performance "
      "governor and better cooling hold it still",
      device.id, device.lowest_mhz, device.highest_mhz, join(device.governors, ", then "));
}

}  // namespace fuselab
