#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "harness/support/errors.h"
#include "harness/support/files.h"
#include "harness/support/process.h"

namespace fuselab {

#if defined(__aarch64__)
inline constexpr bool kHostIsAArch64 = true;
#else
inline constexpr bool kHostIsAArch64 = false;
#endif

// A worker has gone for a reason that says nothing of its kernel, and the work should be tried again.
class WorkerLost : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

// The machine that workers run on.
class Host {
 public:
  Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  virtual bool is_remote() const = 0;
  // These may throw DeviceError.
  virtual bool is_aarch64() = 0;
  // The first line that qemu-aarch64 prints of its version.
  virtual std::string emulator() = 0;
  virtual Path cache() = 0;
  // Where one of the programs beside fuselab lies on that machine, once a command has named it.
  virtual Path program(const std::string& name) = 0;
  virtual std::unique_ptr<Process> start(const Command& command) = 0;
};

std::shared_ptr<Host> local_host(const Path& cache);

}  // namespace fuselab
