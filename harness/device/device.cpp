#include "harness/device/device.h"

namespace fuselab {
namespace {

Command cpu_command(const Device& device, const CpuTarget& target, Purpose purpose, Host& host) {
  const std::string worker = host.program(target.worker);
  if (!device.emulated()) return {{worker}};
  Names arguments{host.is_remote() ? std::string(target.emulator) : local_emulator(target), "-cpu",
                  device.emulated_cpu + device.emulator_options};
  const Path root = &target == &kArmv7 ? FUSELAB_ARMV7_ROOT : FUSELAB_AARCH64_ROOT;
  if (!root.empty() && !host.is_native(target)) {
    // The library path keeps the loader from mixing in the host's packages for that architecture.
    arguments.insert(arguments.end(), {"-L", root, "-E", "LD_LIBRARY_PATH=" + (root / "lib").string()});
  }
  if (purpose == Purpose::time) arguments.insert(arguments.begin(), host.program("fuselab-count"));
  arguments.push_back(worker);
  return {arguments};
}

}  // namespace

std::span<const std::int32_t> Device::vector_lengths(VectorMode mode) const {
  if (mode == VectorMode::fixed) return {};
  return mode == VectorMode::scalable ? info.vector_lengths : info.streaming_lengths;
}

std::optional<std::string> Device::missing_feature(const Names& features) const {
  using protocol::DeviceType;
  const auto can_be = [&](DeviceType type) {
    return info.type == type || info.type == DeviceType::simulator;
  };
  for (const std::string& feature : features) {
    const bool is_type =
        (feature == "cpu" && can_be(DeviceType::cpu)) || (feature == "gpu" && can_be(DeviceType::gpu));
    if (!is_type && !contains(info.features, feature)) return feature;
  }
  return std::nullopt;
}

Command worker_command(const Device& device, Purpose purpose, const WorkerSettings& settings) {
  Host& host = *settings.host;
  if (device.target != nullptr) return cpu_command(device, *device.target, purpose, host);
  const std::string worker = host.program("fuselab-worker");
  if (purpose >= Purpose::sanitize) {
    return {{"oclgrind", purpose == Purpose::sanitize ? "--data-races" : "--uninitialized", "--num-threads",
             "1", worker}};
  }
  // The drivers' own caches go with ours, so that an empty cache folder means cold caches.
  Command command{{worker},
                  {{"POCL_CACHE_DIR", host.cache() / "pocl"}, {"CUDA_CACHE_PATH", host.cache() / "nvidia"}}};
  // PoCL would otherwise generate code anew for the local size of every probe.
  if (purpose == Purpose::probe && device.info.platform == "Portable Computing Language") {
    command.environment["POCL_WORK_GROUP_SPECIALIZATION"] = "0";
  }
  if (settings.without_driver_threads) command.environment["POCL_DEVICES"] = "basic";
  // PoCL counts all processors, whichever it may use.
  if (!settings.processors.empty())
    command.environment["POCL_MAX_PTHREAD_COUNT"] = std::to_string(settings.processors.size());
  return command;
}

}  // namespace fuselab
