#pragma once

#include "harness/device/worker.h"
#include "harness/spec/manifest.h"

namespace fuselab {

struct BuildFailure {
  std::string log;
  bool timed_out = false;
};

using Compiled = std::variant<protocol::Built, BuildFailure>;

class Toolchain {
 public:
  Toolchain() = default;
  Toolchain(const Toolchain&) = delete;
  Toolchain& operator=(const Toolchain&) = delete;
  virtual ~Toolchain() = default;

  // The compiler and its version, for results.
  virtual std::string version() const = 0;
  // Everything besides the text that decides a kernel's binary.
  virtual std::string identity(const Manifest& kernel) const = 0;
  virtual Compiled compile(const Manifest& kernel, const std::string& text, const Names& entries,
                           Worker& worker) const = 0;
};

// Builds in the worker, with the device's driver.
std::unique_ptr<Toolchain> opencl_toolchain(const Device& device);
// Builds on this machine; an empty `compiler` is the native or the cross g++. Throws DeviceError.
std::unique_ptr<Toolchain> neon_toolchain(const std::string& compiler);

}  // namespace fuselab
