#pragma once

#include <map>

#include "harness/device/worker/opencl_api.h"

namespace fuselab::worker {

class OpenClProgram {
 public:
  OpenClProgram(const Queue& queue, const std::string& source, const std::string& options);
  OpenClProgram(const Queue& queue, const Bytes& binary);

  cl_kernel kernel(const std::string& entry);
  std::string signature(const std::string& entry);
  Bytes binary() const;

 private:
  void build(const Queue& queue, const std::string& options);

  Owned<cl_program> program_;
  std::map<std::string, Owned<cl_kernel>> kernels_;
};

// Refuses a launch that the device, or the kernel as compiled for it, cannot take.
void check_limits(const Queue& queue, cl_kernel kernel, const Shape& local);

}  // namespace fuselab::worker
