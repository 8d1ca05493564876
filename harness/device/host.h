#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "harness/spec/cpu_target.h"
#include "harness/support/errors.h"
#include "harness/support/files.h"
#include "harness/support/process.h"

namespace fuselab {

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
  // Of a phone; otherwise empty.
  virtual std::string model() const { return ""; }

  // The rest may throw DeviceError.

  // As `uname -m` prints it.
  virtual std::string machine() = 0;
  // The first line that the target's emulator prints of its version.
  virtual std::string emulator(const CpuTarget& target) = 0;
  virtual Path cache() = 0;
  // Where one of the programs beside fuselab lies on that machine, once a command has named it.
  virtual Path program(std::string_view name) = 0;
  virtual std::unique_ptr<Process> start(const Command& command) = 0;

  bool is_native(const CpuTarget& target) { return native_target(machine()) == &target; }
};

// The one beside fuselab, if there is one, and otherwise the name to look for on PATH.
std::string local_emulator(const CpuTarget& target);

// Throws DeviceError if fuselab was built without it.
void require_worker(const CpuTarget& target);

std::shared_ptr<Host> local_host(const Path& cache);

}  // namespace fuselab
