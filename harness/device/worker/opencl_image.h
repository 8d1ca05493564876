#pragma once

#include "harness/device/worker/opencl_api.h"

namespace fuselab::worker {

// A buffer's contents as an image of four-element pixels, for one launch. It is a copy, since many
// drivers cannot make an image of a buffer.
class OpenClImage {
 public:
  OpenClImage(const Queue& queue, cl_mem buffer, const Placed& placed, const Argument& argument);

  cl_mem get() const { return image_.get(); }
  // Puts back whatever the kernel wrote.
  void write_back() const;

 private:
  const Queue& queue_;
  cl_mem buffer_;
  std::array<std::size_t, 3> region_;
  Bytes pixels_;
  std::int64_t shared_bytes_;
  Owned<cl_mem> image_;
};

}  // namespace fuselab::worker
