#pragma once

#include "harness/device/worker/opencl_api.h"

namespace fuselab::worker {

// A buffer's contents as an image, for one launch. One of two dimensions is a copy with four-element pixels,
// since many drivers cannot make that of a buffer. One of one dimension is a view.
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
  std::int64_t shared_bytes_ = 0;
  Owned<cl_mem> image_;
};

}  // namespace fuselab::worker
