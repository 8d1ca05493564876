#include "harness/device/discovery.h"

#include <fmt/format.h>

#include "harness/device/worker.h"
#include "harness/support/errors.h"

namespace fuselab {
namespace {

constexpr const char* kDefaultCpu = "neoverse-n1";
constexpr const char* kBaselineCpu = "cortex-a53";

std::vector<Device> opencl_devices(Purpose purpose, const WorkerSettings& settings) {
  std::vector<Device> devices;
  for (protocol::DeviceInfo& info : Worker({}, purpose, settings).list_devices()) {
    const auto index = static_cast<std::int32_t>(devices.size());
    devices.push_back({fmt::format("opencl:{}", index), "opencl:" + info.name, Backend::opencl, index, "",
                       std::move(info)});
  }
  std::ranges::stable_sort(devices, {}, [](const Device& device) { return device.info.type; });
  return devices;
}

std::vector<Device> installed_opencl_devices(const WorkerSettings& settings) {
  std::string cause = "no OpenCL driver is installed";
  try {
    if (std::vector<Device> devices = opencl_devices(Purpose::check, settings); !devices.empty())
      return devices;
  } catch (const DeviceError& error) {
    cause = error.what();
  }
  throw DeviceError(cause +
                    ". Install your GPU's driver, or PoCL for the CPU (apt-get install pocl-opencl-icd)");
}

Device find_opencl_device(const std::string& which, const WorkerSettings& settings) {
  const bool is_number = !which.empty() && which.find_first_not_of("0123456789") == std::string::npos;
  Names known;
  for (const Device& device : installed_opencl_devices(settings)) {
    const std::string text = to_lower(device.info.name + " " + device.info.platform +
                                      (device.info.platform == "Portable Computing Language" ? " pocl" : ""));
    const bool matches = which.empty() ? device.info.type != protocol::DeviceType::simulator
                         : is_number   ? device.id == "opencl:" + which
                                       : text.find(which) != std::string::npos;
    if (matches) return device;
    known.push_back(fmt::format("{} ({})", device.id, device.info.name));
  }
  throw DeviceError("there is no such device; this machine has " + join(known, ", "));
}

Device find_neon_device(const std::string& cpu, const WorkerSettings& settings) {
  Device device;
  device.backend = Backend::neon;
  device.emulated_cpu = cpu.empty() && !kHostIsAArch64 ? kDefaultCpu : cpu;
  device.id = device.emulated() ? "neon:" + device.emulated_cpu : "neon";
  if (!std::filesystem::exists(program_folder() / "fuselab-worker-aarch64")) {
    throw DeviceError(
        "this fuselab was built without a cross compiler. Run apt-get install g++-aarch64-linux-gnu "
        "qemu-user, and build again");
  }
  std::string emulator;
  try {
    if (device.emulated()) emulator = run_program({{"qemu-aarch64", "--version"}}, 30).output;
  } catch (const StartError& error) {
    throw DeviceError(fmt::format("{}. Install it with apt-get install qemu-user", error.what()));
  }
  try {
    device.info = Worker(device, Purpose::check, settings).list_devices().at(0);
  } catch (const DeviceError& error) {
    throw DeviceError(
        error.what() +
        std::string(device.emulated() ? ". qemu-aarch64 -cpu help lists the CPUs that can be emulated" : ""));
  }
  device.key = device.emulated() ? "neon:emulated:" + device.emulated_cpu : "neon:" + device.info.name;
  if (device.emulated()) device.info.name = device.emulated_cpu + " (emulated)";
  device.info.driver = device.emulated() ? emulator.substr(0, emulator.find('\n')) : "native";
  return device;
}

}  // namespace

Backend backend_of_device_id(const std::string& id) {
  const std::string name = to_lower(id.substr(0, id.find(':')));
  if (name == "opencl") return Backend::opencl;
  if (name == "neon") return Backend::neon;
  throw InputError("--device: " + unknown_name("device", name, {"opencl", "neon"}));
}

Device find_device(const std::string& id, const WorkerSettings& settings) {
  const std::size_t colon = id.find(':');
  const std::string which = colon == std::string::npos ? "" : to_lower(id.substr(colon + 1));
  return backend_of_device_id(id) == Backend::opencl ? find_opencl_device(which, settings)
                                                     : find_neon_device(which, settings);
}

Device find_sanitizer(const WorkerSettings& settings) {
  try {
    return opencl_devices(Purpose::sanitize, settings).at(0);
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("--sanitize needs Oclgrind (apt-get install oclgrind): {}", error.what()));
  }
}

std::vector<Device> find_devices(Backend backend, const WorkerSettings& settings) {
  if (backend == Backend::opencl) return installed_opencl_devices(settings);
  std::vector<Device> devices{find_neon_device("", settings)};
  try {
    if (kHostIsAArch64) devices.push_back(find_neon_device(kDefaultCpu, settings));
    devices.push_back(find_neon_device(kBaselineCpu, settings));
  } catch (const DeviceError&) {
    // An AArch64 host has its own CPU, with or without QEMU.
    return devices;
  }
  return devices;
}

}  // namespace fuselab
