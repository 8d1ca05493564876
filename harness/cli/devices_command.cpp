#include <fmt/format.h>

#include <utility>

#include "harness/cli/commands.h"
#include "harness/cli/console.h"
#include "harness/cli/session.h"
#include "harness/device/discovery.h"
#include "harness/device/processor_list.h"

namespace fuselab {
namespace {

// Of an OpenCL device's dozens of extensions, those that concern these kernels' arithmetic.
Names notable_features(const Device& device) {
  Names features = device.info.features;
  const auto is_plumbing = [](const std::string& name) {
    return name.find("fp16") == std::string::npos && name.find("dot") == std::string::npos &&
           name.find("fp64") == std::string::npos && name.find("subgroups") == std::string::npos;
  };
  std::erase_if(features, is_plumbing);
  return features.empty() ? Names{"-"} : features;
}

}  // namespace

Exit devices_command(const HostArguments& arguments) {
  const CacheFolder cache(arguments.cache, arguments.cache_mebibytes);
  const OrphanReaper reaper;
  const WorkerSettings settings = worker_settings(arguments, cache.path());
  const Names types{"GPU", "accelerator", "CPU", "simulator"};
  std::vector<Names> rows{{"id", "default for", "type", "emulated", "name", "driver", "features"}};
  for (const Backend backend : {Backend::opencl, Backend::neon}) {
    try {
      std::string default_for(name_of(backend));
      for (const Device& device : find_devices(backend, settings)) {
        const bool needs_cpus = device.id == "neon" && default_for == "-";
        rows.push_back(
            {device.id + (needs_cpus ? " --cpus " + processor_list_text(device.info.processors) : ""),
             std::exchange(default_for, "-"), types[static_cast<std::size_t>(device.info.type)],
             device.emulated() ? "yes" : "no", device.info.name, device.info.driver,
             join(notable_features(device), " ")});
      }
    } catch (const DeviceError& error) {
      print_warning(fmt::format("no {} device: {}", name_of(backend), error.what()));
    }
  }
  print_table(rows);
  return rows.size() > 1 ? Exit::passed : Exit::unchecked;
}

}  // namespace fuselab
