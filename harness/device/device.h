#pragma once

#include "harness/protocol/messages.h"
#include "harness/support/files.h"
#include "harness/support/process.h"

namespace fuselab {

#if defined(__aarch64__)
inline constexpr bool kHostIsAArch64 = true;
#else
inline constexpr bool kHostIsAArch64 = false;
#endif

struct Device {
  std::string id;
  // Names the model, without the driver's version.
  std::string key;
  Backend backend = Backend::opencl;
  // Its position among its worker's devices.
  std::int32_t index = 0;
  // QEMU's name for the CPU; empty for real hardware.
  std::string emulated_cpu;
  protocol::DeviceInfo info;
  // Of the machine that its workers run on, where that is another.
  double host_memory_bytes = kInfinity;

  bool emulated() const { return !emulated_cpu.empty(); }
  // The first of these that it lacks.
  std::optional<std::string> missing_feature(const Names& features) const;
};

struct WorkerSettings {
  Path cache;
  double timeout_seconds = 30;
};

// Some devices need a differently started worker for each of these. The last two run under Oclgrind.
enum class Purpose : std::uint8_t { check, probe, time, sanitize, track_values };

Command worker_command(const Device& device, Purpose purpose, const WorkerSettings& settings);

}  // namespace fuselab
