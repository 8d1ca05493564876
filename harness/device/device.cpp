#include "harness/device/device.h"

namespace fuselab {
namespace {

Command neon_command(const Device& device, Purpose purpose) {
  const std::string worker = program_folder() / "fuselab-worker-aarch64";
  if (!device.emulated()) return {{worker}};
  Names arguments{"qemu-aarch64", "-cpu", device.emulated_cpu};
  if (const Path root = FUSELAB_AARCH64_ROOT; !root.empty()) {
    // The library path keeps the loader from mixing in arm64 packages of the host.
    arguments.insert(arguments.end(), {"-L", root, "-E", "LD_LIBRARY_PATH=" + (root / "lib").string()});
  }
  if (purpose == Purpose::time) {
    // QEMU's options double a comma to keep it.
    std::string plugin = "file=";
    for (const char character : (program_folder() / "fuselab-count.so").string())
      plugin.append(character == ',' ? 2 : 1, character);
    arguments.insert(arguments.end(), {"-plugin", plugin});
  }
  arguments.push_back(worker);
  return {arguments};
}

}  // namespace

std::optional<std::string> Device::missing_feature(const Names& features) const {
  for (const std::string& feature : features) {
    if (!contains(info.features, feature)) return feature;
  }
  return std::nullopt;
}

Command worker_command(const Device& device, Purpose purpose, const WorkerSettings& settings) {
  if (device.backend == Backend::neon) return neon_command(device, purpose);
  const std::string worker = program_folder() / "fuselab-worker";
  if (purpose >= Purpose::sanitize) {
    return {{"oclgrind", purpose == Purpose::sanitize ? "--data-races" : "--uninitialized", "--num-threads",
             "1", worker}};
  }
  // The drivers' own caches go with ours, so that an empty cache folder means cold caches.
  Command command{
      {worker},
      {{"POCL_CACHE_DIR", settings.cache / "pocl"}, {"CUDA_CACHE_PATH", settings.cache / "nvidia"}}};
  // PoCL would otherwise generate code anew for the local size of every probe.
  if (purpose == Purpose::probe && device.info.platform == "Portable Computing Language") {
    command.environment["POCL_WORK_GROUP_SPECIALIZATION"] = "0";
  }
  return command;
}

}  // namespace fuselab
