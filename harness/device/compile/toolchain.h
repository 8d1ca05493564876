#pragma once

#include <span>

#include "harness/device/worker.h"
#include "harness/spec/macros.h"

namespace fuselab {

struct BuildFailure {
  std::string log;
  bool timed_out = false;
};

struct Compiled {
  std::variant<protocol::Built, BuildFailure> outcome;
  // The positions of the builds that were tried together; the others need another program.
  std::vector<std::size_t> members;
  // The compiler's own files that it read.
  Names system_files{};
};

class Toolchain {
 public:
  Toolchain() = default;
  Toolchain(const Toolchain&) = delete;
  Toolchain& operator=(const Toolchain&) = delete;
  virtual ~Toolchain() = default;

  // The compiler and its version, for results.
  virtual std::string version() const = 0;
  // Everything besides the source and the macros that decides a kernel's binary.
  virtual std::string identity(const Manifest& kernel) const = 0;
  virtual const Source& source(const Manifest& kernel, const Macros& macros) const = 0;
  // Builds share a program only where each means there what it means alone.
  virtual Compiled compile(const Manifest& kernel, const Names& entries, std::span<const Macros> builds,
                           Worker& worker) const = 0;
};

// Builds in the worker, with the device's driver.
std::unique_ptr<Toolchain> opencl_toolchain(const Device& device);
// Builds on this machine; an empty `compiler` is the native or the cross g++. Throws DeviceError.
std::unique_ptr<Toolchain> neon_toolchain(const std::string& compiler, const Device& device);

inline std::unique_ptr<Toolchain> toolchain_for(const Device& device, const std::string& compiler) {
  return device.backend == Backend::opencl ? opencl_toolchain(device) : neon_toolchain(compiler, device);
}

}  // namespace fuselab
