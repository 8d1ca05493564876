#pragma once

#include "harness/device/host.h"
#include "harness/device/protocol/messages.h"

namespace fuselab {

struct Device {
  std::string id;
  // Names the model, without the driver's version.
  std::string key;
  Backend backend = Backend::opencl;
  // Its position among its worker's devices.
  std::int32_t index = 0;
  // QEMU's name for the CPU; empty for real hardware.
  std::string emulated_cpu;
  // What follows that name in QEMU's -cpu.
  std::string emulator_options;
  // Null for OpenCL.
  const CpuTarget* target = nullptr;
  protocol::DeviceInfo info;
  // Of the machine that its workers run on.
  double host_memory_bytes = 0;
  std::size_t host_processors = 0;

  bool emulated() const { return !emulated_cpu.empty(); }
  // In bytes, with its own first; none for a mode that it lacks, or whose length is fixed.
  std::span<const std::int32_t> vector_lengths(VectorMode mode) const;
  // The first of these that it lacks.
  std::optional<std::string> missing_feature(const Names& features) const;
};

struct WorkerSettings {
  std::shared_ptr<Host> host;
  double timeout_seconds = 30;
  // Empty for all, or on a CPU with several types of core for the most capable ones.
  std::vector<std::int32_t> processors{};
  // PoCL then runs kernels in the worker's own thread. Waking others takes far longer than a small probe
  // does.
  bool without_driver_threads = false;
};

// Some devices need a differently started worker for each of these. The last two run under Oclgrind.
enum class Purpose : std::uint8_t { check, probe, time, trace, sanitize, track_values };

Command worker_command(const Device& device, Purpose purpose, const WorkerSettings& settings);

}  // namespace fuselab
