#pragma once

#include "harness/device/compile/builder.h"
#include "harness/device/compile/opencl_ir.h"
#include "harness/device/compile/sites.h"

namespace fuselab {

// A build of a kernel that calls the worker at every basic block, comparison and memory access.
struct InstrumentedProgram {
  std::shared_ptr<const Binary> binary;
  // What the sites' lines refer to.
  const Source* source = nullptr;
  std::vector<Site> sites;
  // A CPU kernel that has atomics or locks, whose order of accesses the worker cannot follow.
  bool synchronises_threads = false;
};

// Builds instrumented programs for a device's kernels: NEON for its own processor, and OpenCL for this
// machine's, with Clang.
class InstrumentedBuilder {
 public:
  InstrumentedBuilder(const Device& device, std::string cxx, const Path& cache, double timeout_seconds)
      : device_(device), cxx_(std::move(cxx)), cache_(cache), timeout_seconds_(timeout_seconds) {}

  // Of the compiler, if it is not the device's own.
  std::string identity() const;
  // Any thread may call this. Throws NotInstrumented, or DeviceError.
  InstrumentedProgram build(const BuildSpec& spec);

 private:
  const Device& device_;
  std::string cxx_;
  ProgramCache cache_;
  double timeout_seconds_;
};

}  // namespace fuselab
