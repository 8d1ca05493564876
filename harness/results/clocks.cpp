#include "harness/results/clocks.h"

#include <fmt/format.h>

namespace fuselab {

void note_clocks(const protocol::Clocks& clocks, DeviceRecord& device) {
  if (clocks.kilohertz == 0) return;
  const std::int64_t megahertz = clocks.kilohertz / 1000;
  Json& seen = device.details["clocks"];
  if (seen.is_null())
    seen = {{"governors", Json::array()}, {"lowest_mhz", megahertz}, {"highest_mhz", megahertz}};
  if (!contains(seen["governors"].get<Names>(), clocks.governor))
    seen["governors"].push_back(clocks.governor);
  seen["lowest_mhz"] = std::min(megahertz, seen["lowest_mhz"].get<std::int64_t>());
  seen["highest_mhz"] = std::max(megahertz, seen["highest_mhz"].get<std::int64_t>());
}

std::optional<std::string> clock_warning(const DeviceRecord& device) {
  constexpr double kNotableRatio = 1.03;
  if (!device.details.contains("clocks")) return std::nullopt;
  const Json& seen = device.details["clocks"];
  const auto lowest = seen["lowest_mhz"].get<double>();
  const auto highest = seen["highest_mhz"].get<double>();
  if (seen["governors"].size() == 1 && highest <= kNotableRatio * lowest) return std::nullopt;
  return fmt::format(
      "the clock of {} moved while kernels were timed: {} to {} MHz, under the governor {}. The performance "
      "governor and better cooling hold it still",
      device.id, lowest, highest, join(seen["governors"].get<Names>(), ", then "));
}

}  // namespace fuselab
