#include "harness/device/discovery.h"

#include <fmt/format.h>

#include "harness/device/processor_list.h"
#include "harness/device/worker.h"
#include "harness/support/errors.h"

namespace fuselab {
namespace {

// One like `form` for each that its worker lists.
std::vector<Device> listed_devices(const Device& form, Purpose purpose, const WorkerSettings& settings) {
  Worker worker(form, purpose, settings);
  const protocol::Devices listed = worker.persist([&] { return worker.list_devices(); });
  std::vector<Device> devices;
  for (const protocol::DeviceInfo& info : listed.devices) {
    Device& device = devices.emplace_back(form);
    device.info = info;
    device.host_memory_bytes = static_cast<double>(listed.host_memory_bytes);
    device.host_processors = listed.host_processors;
  }
  return devices;
}

// Phones with the same chip differ in their clocks and their cooling.
std::string model_suffix(const Host& host) { return host.model().empty() ? "" : " in " + host.model(); }

std::vector<Device> opencl_devices(Purpose purpose, const WorkerSettings& settings) {
  std::vector<Device> devices = listed_devices({}, purpose, settings);
  for (Device& device : devices) {
    device.index = static_cast<std::int32_t>(&device - devices.data());
    device.id = fmt::format("opencl:{}", device.index);
    device.key = "opencl:" + device.info.name + model_suffix(*settings.host);
    if (!settings.processors.empty() && !device.info.processors.empty())
      device.key += " on CPUs " + processor_list_text(settings.processors);
  }
  std::ranges::stable_sort(devices, {}, [](const Device& device) { return device.info.type; });
  return devices;
}

std::vector<Device> installed_opencl_devices(const WorkerSettings& settings) {
  // What keeps a worker from starting at all is not mended by installing a driver.
  settings.host->program("fuselab-worker");
  std::string cause = "no OpenCL driver is installed";
  try {
    if (std::vector<Device> devices = opencl_devices(Purpose::check, settings); !devices.empty())
      return devices;
  } catch (const StartError&) {
    throw;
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

// Real CPUs refuse NEON in streaming mode, which QEMU allows unless it is told not to. It has SME from 7.1
// on.
std::string options_of_fullest_cpu(const std::string& banner) {
  const std::size_t start = banner.find("version ");
  return start != std::string::npos && std::strtod(&banner[start + 8], nullptr) > 7.05 ? ",sme_fa64=off" : "";
}

// That of a CPU that the emulator has by this name; with none, the host's own, or else the usual one.
const CpuTarget& target_of_cpu(std::string_view cpu, Host& host) {
  if (cpu == kArmv7.default_cpu || cpu == kArmv7.baseline_cpu) return kArmv7;
  const CpuTarget* native = cpu.empty() ? native_target(host.machine()) : nullptr;
  return native != nullptr ? *native : kAArch64;
}

// A real CPU is one device for each type of its cores.
std::vector<Device> cpu_devices(const CpuTarget& target, std::string_view cpu,
                                const WorkerSettings& settings) {
  const std::string backend(name_of(target.backend));
  Device form;
  form.backend = target.backend;
  form.target = &target;
  form.emulated_cpu = cpu.empty() && !settings.host->is_native(target) ? target.default_cpu : cpu;
  form.id = form.emulated() ? backend + ":" + form.emulated_cpu : backend;
  require_worker(target);
  const std::string driver = form.emulated() ? settings.host->emulator(target) : "native";
  if (form.emulated_cpu == kFullestCpu) form.emulator_options = options_of_fullest_cpu(driver);
  std::vector<Device> devices;
  try {
    devices = listed_devices(form, Purpose::check, settings);
  } catch (const DeviceError& error) {
    // QEMU 6.2, of Ubuntu 22.04, has no CPU with features but the one that has them all.
    if (cpu.empty() && std::string_view(error.what()).find("unable to find CPU model") != std::string::npos)
      return cpu_devices(target, kFullestCpu, settings);
    if (cpu.empty()) throw;
    throw DeviceError(
        fmt::format("{}. {} -cpu help lists the CPUs that can be emulated, and Armv7 has {} and {}",
                    error.what(), kAArch64.emulator, kArmv7.default_cpu, kArmv7.baseline_cpu));
  }
  if (form.emulated()) devices.resize(1);
  for (Device& device : devices) {
    device.key = backend + ":" +
                 (device.emulated() ? "emulated:" + device.emulated_cpu
                                    : device.info.name + model_suffix(*settings.host));
    if (device.emulated()) device.info.name = device.emulated_cpu + " (emulated)";
    device.info.driver = driver;
  }
  return devices;
}

Device find_cpu_device(std::string_view cpu, const WorkerSettings& settings) {
  const std::vector<Device> devices = cpu_devices(target_of_cpu(cpu, *settings.host), cpu, settings);
  if (devices.size() > 1 && !settings.processors.empty()) {
    throw DeviceError(fmt::format(
        "--cpus mixes cores of different types, which are different devices: {} and {}",
        processor_list_text(devices[0].info.processors), processor_list_text(devices[1].info.processors)));
  }
  return devices.at(0);
}

}  // namespace

Backend backend_of_device_id(const std::string& id) {
  const std::string name = to_lower(id.substr(0, id.find(':')));
  Names known;
  for (const Backend backend : {Backend::opencl, Backend::neon}) {
    if (name == known.emplace_back(name_of(backend))) return backend;
  }
  throw InputError("--device: " + unknown_name("device", name, known));
}

Device find_device(const std::string& id, const WorkerSettings& settings) {
  const std::size_t colon = id.find(':');
  const std::string which = colon == std::string::npos ? "" : to_lower(id.substr(colon + 1));
  return backend_of_device_id(id) == Backend::neon ? find_cpu_device(which, settings)
                                                   : find_opencl_device(which, settings);
}

Device find_sanitizer(const WorkerSettings& settings) {
  try {
    return opencl_devices(Purpose::sanitize, settings).at(0);
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format(
        "--sanitize needs Oclgrind (apt-get install oclgrind, which Debian 13 lacks): {}", error.what()));
  }
}

std::vector<Device> find_devices(Backend backend, const WorkerSettings& settings) {
  if (backend == Backend::opencl) return installed_opencl_devices(settings);
  std::vector<Device> devices = cpu_devices(target_of_cpu("", *settings.host), "", settings);
  for (const std::string_view cpu :
       {kAArch64.default_cpu, kAArch64.baseline_cpu, kFullestCpu, kArmv7.default_cpu, kArmv7.baseline_cpu}) {
    try {
      if (cpu != devices.front().emulated_cpu) devices.push_back(find_cpu_device(cpu, settings));
    } catch (const DeviceError&) {
      // A native host need not have QEMU, and no host needs the tools for Armv7.
      continue;
    }
  }
  return devices;
}

}  // namespace fuselab
