#include "harness/device/worker/cores.h"

#include <fstream>
#include <map>

namespace fuselab::worker {
namespace {

template <typename Value>
Value processor_attribute(const std::filesystem::path& root, std::int32_t processor, const char* name) {
  Value value{};
  std::ifstream(root / "sys/devices/system/cpu" / ("cpu" + std::to_string(processor)) / name) >> value;
  return value;
}

}  // namespace

std::vector<CoreType> core_types(const CpuTarget& target, const std::vector<std::int32_t>& processors,
                                 const std::filesystem::path& root) {
  std::map<std::int32_t, std::string> designs;
  std::ifstream info(root / "proc/cpuinfo");
  std::int32_t described = 0;
  for (std::string line; std::getline(info, line);) {
    const std::string value = line.substr(line.find(':') + 1);
    if (line.starts_with("processor")) described = std::atoi(value.c_str());
    if (line.starts_with("CPU implementer") || line.starts_with("CPU part")) designs[described] += value;
  }
  std::vector<CoreType> types;
  for (const std::int32_t processor : processors) {
    const std::string model = std::string(target.name) + designs[processor];
    const auto found = std::ranges::find(types, model, &CoreType::model);
    (found != types.end() ? *found : types.emplace_back(CoreType{model, {}})).processors.push_back(processor);
  }
  std::ranges::stable_sort(types, std::greater<>(), [&](const CoreType& type) {
    return std::pair(
        processor_attribute<std::int64_t>(root, type.processors.back(), "cpu_capacity"),
        processor_attribute<std::int64_t>(root, type.processors.back(), "cpufreq/cpuinfo_max_freq"));
  });
  return types;
}

protocol::Clocks read_clocks(const std::vector<std::int32_t>& processors, const std::filesystem::path& root) {
  protocol::Clocks clocks;
  for (const std::int32_t processor : processors) {
    // Idle processors may have slowed down; the fastest is the one that has just worked.
    const auto kilohertz = processor_attribute<std::int64_t>(root, processor, "cpufreq/scaling_cur_freq");
    if (kilohertz > clocks.kilohertz)
      clocks = {processor_attribute<std::string>(root, processor, "cpufreq/scaling_governor"), kilohertz};
  }
  return clocks;
}

}  // namespace fuselab::worker
